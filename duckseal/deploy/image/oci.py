"""Writes an OCI image archive. Its bytes follow from its files' names and contents, and from no clock or user."""

import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from duckseal.base import durable
from duckseal.base.errors import DucksealError

_MEDIA_TYPE = "application/vnd.oci.image."
_MARKER = "oci-layout"
# Higher levels take several times as long, for a few per cent.
_COMPRESSION_LEVEL = 3


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class EmptyFolder:
    owner: int = 0
    mode: int = 0o755


# A Path stands for the content of that file on this machine.
LayerEntry: TypeAlias = Path | bytes | Symlink | EmptyFolder
# By absolute path in the image. The folders above them are implied.
Layer: TypeAlias = Mapping[str, LayerEntry]


def _add(archive: tarfile.TarFile, name: str, entry: LayerEntry) -> None:
    """A new TarInfo belongs to root, and dates from 1970."""
    member = tarfile.TarInfo(name.lstrip("/"))
    if isinstance(entry, Symlink):
        member.type, member.linkname, member.mode = tarfile.SYMTYPE, entry.target, 0o777
        archive.addfile(member)
    elif isinstance(entry, EmptyFolder):
        member.type, member.mode, member.uid, member.gid = tarfile.DIRTYPE, entry.mode, entry.owner, entry.owner
        archive.addfile(member)
    else:
        with entry.open("rb") if isinstance(entry, Path) else io.BytesIO(entry) as content:
            # Going by the content, since the modes on this machine depend on a umask and on the installer.
            member.mode = 0o755 if content.read(4).startswith((b"\x7fELF", b"#!")) else 0o644
            member.size = content.seek(0, io.SEEK_END)
            content.seek(0)
            archive.addfile(member, content)


def _digest(content: io.BufferedIOBase) -> str:
    return f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"


class _Blobs:
    def __init__(self, staging: Path) -> None:
        self._staging = staging
        self.by_name: dict[str, Path] = {}

    def _new(self) -> Path:
        return self._staging / f"blob-{len(self.by_name)}"

    def _describe(self, path: Path, kind: str) -> dict[str, object]:
        with path.open("rb") as content:
            digest = _digest(content)
        self.by_name[f"blobs/{digest.replace(':', '/')}"] = path
        return {"mediaType": _MEDIA_TYPE + kind, "digest": digest, "size": path.stat().st_size}

    def add_json(self, kind: str, document: Mapping[str, object]) -> dict[str, object]:
        path = self._new()
        path.write_text(json.dumps(document, sort_keys=True))
        return self._describe(path, f"{kind}.v1+json")

    def add_layer(self, layer: Layer) -> tuple[dict[str, object], str]:
        """Returns its descriptor, and the digest of the uncompressed tar file."""
        folders = {str(folder): EmptyFolder() for name in layer for folder in PurePosixPath(name).parents[:-1]}
        entries: Layer = {**folders, **layer}
        path = self._new()
        with (
            path.open("wb") as file,
            gzip.GzipFile("", "wb", _COMPRESSION_LEVEL, file, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w") as archive,
        ):
            for name in sorted(entries):
                _add(archive, name, entries[name])
        with gzip.open(path) as content:
            return self._describe(path, "layer.v1.tar+gzip"), _digest(content)


def _is_archive(path: Path) -> bool:
    try:
        with tarfile.open(path, "r:") as archive:
            return _MARKER in archive.getnames()
    except tarfile.TarError:
        return False


def check_target(path: Path) -> None:
    """Only an earlier image may be replaced."""
    if path.exists() and not (path.is_file() and _is_archive(path)):
        raise DucksealError(f"{path} exists, and is not an image. Name another file, such as image.tar.")
    if ":" in str(path):
        raise DucksealError(f"skopeo cannot read {path}, since it ends a path at a colon. Name another file.")
    if not path.absolute().parent.is_dir():
        raise DucksealError(f"The folder {path.parent} does not exist. Create it, or name another file.")


def write(path: Path, layers: Sequence[Layer], config: Mapping[str, object]) -> str:
    """Returns the image's digest. `config` has the fields of the specification's object of that name."""
    check_target(path)
    with durable.staging_folder(path.absolute().parent) as staging:
        blobs = _Blobs(staging)
        descriptors, diff_ids = zip(*map(blobs.add_layer, layers), strict=True)
        root = {"type": "layers", "diff_ids": diff_ids}
        described = blobs.add_json("config", {"architecture": "amd64", "os": "linux", "config": config, "rootfs": root})
        head = {"schemaVersion": 2, "mediaType": f"{_MEDIA_TYPE}manifest.v1+json"}
        manifest = blobs.add_json("manifest", {**head, "config": described, "layers": descriptors})
        named = {**manifest, "annotations": {"org.opencontainers.image.ref.name": "latest"}}
        members: dict[str, LayerEntry] = {
            _MARKER: json.dumps({"imageLayoutVersion": "1.0.0"}).encode(),
            "index.json": json.dumps({"schemaVersion": 2, "manifests": [named]}).encode(),
            **blobs.by_name,
        }
        with tarfile.open(staging / "image", "w") as archive:
            for name, entry in members.items():
                _add(archive, name, entry)
        durable.publish(staging / "image", path.absolute())
    return str(manifest["digest"])

"""A backup of the owner's folder, as one ZIP file. Restoring one gives back nothing that was taken away since."""

import json
import os
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from duckseal.base import durable
from duckseal.base.errors import DucksealError, UnknownVersion
from duckseal.base.toml_files import TomlFile
from duckseal.dataset import catalog, local_copies
from duckseal.keys.ring import KeyRing
from duckseal.owner import catalog_copies, identities, owner_state, platforms
from duckseal.owner.folder import Owner
from duckseal.owner.json_files import VERSION, Damaged, StoredModel, as_json, read_stored
from duckseal.owner.migrations import first_revocations, meaning_changes
from duckseal.owner.policy import policy_file, shared_settings
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.policy_file import REPLACED
from duckseal.owner.policy.sql import memory
from duckseal.owner.revocation import files as revocation_files
from duckseal.owner.revocation.files import CALLS, RECORD, RevocationRecord
from duckseal.owner.times import utc

_MANIFEST = "duckseal-owner-backup.json"
_LARGEST = 4 << 30
# A restore replaces these. Every other file tells what has happened since, and stays unless it is damaged.
_RESTORED_WHOLE = (policy_file.NAME, "owner.key", "owner.crt", "audit.key", "servers.key", "servers.crt")
_MODELS: dict[str, type[StoredModel]] = {
    owner_state.NAME: owner_state.StoredState,
    memory.NAME: memory.StoredColumnMemory,
    platforms.NAME: platforms.KnownPlatforms,
    PurePosixPath(RECORD).name: revocation_files.StoredRecord,
    CALLS: revocation_files.StoredCalls,
    first_revocations.REMOVED: first_revocations.RemovedUsers,
    meaning_changes.NAME: meaning_changes.StoredChanges,
    shared_settings.LAST_GOOD: shared_settings.LastGoodSettings,
}


class _Manifest(StoredModel):
    made: float
    # When each was last changed.
    files: dict[str, float]


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        is_passing = parts[0] == REPLACED or any(Path(p).match(durable.STAGING_PATTERN) for p in parts)
        if path.is_file() and not is_passing:
            yield path


def _require_private_place(owner: Owner, target: Path) -> None:
    for place in target.absolute().resolve().parents:
        if place == owner.folder.resolve():
            raise DucksealError(f"{target} would be lost together with {owner.folder}. Choose a place outside it.")
        if (place / catalog.NAME).exists() or ((place / "duckseal.lock").exists() and (place / "runtime").is_dir()):
            raise DucksealError(f"{place} goes to the host, and a backup holds private keys. Choose another place.")


def _require_replaceable(owner: Owner, target: Path) -> None:
    if not target.exists():
        return
    with suppress(DucksealError, OSError):
        if _open(target).files["owner.crt"] == (owner.folder / "owner.crt").read_bytes():
            return
    raise DucksealError(f"{target} exists, and is not a backup of this owner. Choose another name.")


def _require_whole(owner: Owner) -> None:
    """A backup of a damaged folder could take the place of the last good one."""
    needed = (policy_file.NAME, identities.credentials(owner.folder)[1].name, "owner.crt", "audit.key")
    missing = [name for name in needed if not (owner.folder / name).is_file()]
    if (owner.folder / "pseudonym.made").exists() and not (owner.folder / "pseudonym.key").exists():
        missing.append("pseudonym.key")
    damaged = [str(path.relative_to(owner.folder)) for path in _files(owner.folder) if _is_damaged(path)]
    if missing or damaged:
        raise DucksealError(
            f"{owner.folder} has missing or damaged files, so no backup was made: {', '.join(missing + damaged)}. "
            "Mend them, or run `duckseal owner restore` on an earlier backup."
        )


def save(owner: Owner, target: Path) -> int:
    """Returns the number of files. It is read back before it replaces an earlier backup."""
    _require_private_place(owner, target)
    _require_replaceable(owner, target)
    with owner.revoker.files.changing():  # The folder takes in what this machine knows.
        pass
    _require_whole(owner)
    with durable.locked(owner.folder), durable.locked(owner.folder / revocation_files.FOLDER):
        files, times = {}, {}
        for path in _files(owner.folder):
            name = path.relative_to(owner.folder).as_posix()
            with suppress(FileNotFoundError):  # The service deletes old catalogs.
                times[name], files[name] = path.stat().st_mtime, path.read_bytes()
    with durable.replacing(target, 0o600) as partial:
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_MANIFEST, json.dumps(as_json(_Manifest(made=time.time(), files=times))))
            for name, content in files.items():
                archive.writestr(name, content)
        if _open(partial).files != files:
            raise DucksealError(f"{target} could not be read back. Check its disk.")
    return len(files)


@dataclass(frozen=True)
class Backup:
    made: float
    files: dict[str, bytes]
    # When each was last changed.
    times: dict[str, float]


def _is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts and "\0" not in name


def _open(path: Path) -> Backup:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST:
                raise ValueError
            values = json.loads(archive.read(_MANIFEST))
            if values.pop("version") != VERSION:
                raise UnknownVersion(path)
            manifest = _Manifest.model_validate(values)
            times = manifest.files
            is_whole = {"owner.crt", policy_file.NAME} <= times.keys() and {"owner.key", "user.key"} & times.keys()
            if not all(map(_is_inside, times)) or not is_whole:
                raise ValueError
            return Backup(manifest.made, {name: archive.read(name) for name in times}, times)
    except (zipfile.BadZipFile, zlib.error, AttributeError, EOFError, KeyError, RuntimeError, TypeError, ValueError):
        raise DucksealError(f"{path} is damaged, or is not from `duckseal owner backup`. Use another copy.") from None


def _is_damaged(path: Path) -> bool:
    """A file of a later version is not."""
    try:
        if path.name == "trust.toml":
            TomlFile.read(path, newest=1000)
        elif path.name in _MODELS:
            read_stored(path, _MODELS[path.name])
    except Damaged:
        return True
    except DucksealError:
        return path.name == "trust.toml"
    return path.suffix in (".key", ".crt") and path.stat().st_size == 0


@dataclass(frozen=True)
class Restored:
    made: float
    # Where the files are that it has replaced, if any.
    replaced: Path | None


def _write(folder: Path, backup: Backup, name: str) -> None:
    (folder / name).parent.mkdir(0o700, parents=True, exist_ok=True)
    durable.write_file(folder / name, backup.files[name], 0o600 if name.endswith((".key", ".pk8")) else 0o666)


def _is_catalog(name: str) -> bool:
    return PurePosixPath(name).parts[0] == catalog_copies.FOLDER


def _restore_catalogs(backup: Backup, folder: Path) -> None:
    """Their ranges may have values that were erased since. Only the dataset can tell, so without it none returns."""
    if not (names := list(filter(_is_catalog, backup.files))):
        return
    try:
        policy = Policy.read(folder)
        stored = catalog.read_stored(policy.dataset, is_patient=False)
        latest = catalog.unseal(stored, KeyRing(policy.keys), policy.dataset / catalog.NAME)
    except (DucksealError, OSError):
        return
    local_copies.announce_catalogs(latest.id, folder / catalog_copies.FOLDER / latest.id)
    for name in names:
        if catalog_copies.may_return(PurePosixPath(name), latest) and not (folder / name).exists():
            _write(folder, backup, name)
            # The time says when the service first saw it.
            os.utime(folder / name, (backup.times[name], backup.times[name]))


def _require_same_owner(backup: Backup, folder: Path) -> None:
    """Either file will do, since the other may be the one that is damaged."""
    present = [name for name in ("owner.key", "owner.crt", "audit.key") if (folder / name).is_file()]
    if not any((folder / name).read_bytes() == backup.files.get(name) for name in present):
        raise DucksealError(f"{folder} is neither empty nor this owner's folder. Choose another --folder.")


def _restore_into(backup: Backup, unpacked: Path, folder: Path) -> Path | None:
    aside, kept_any = folder / REPLACED / utc(time.time()).replace(":", "-"), False
    while aside.exists():
        aside = aside.with_name(aside.name + "+")

    def put_back(name: str) -> None:
        nonlocal kept_any
        path = folder / name
        if path.exists():
            if path.read_bytes() == backup.files[name] or not (name in _RESTORED_WHOLE or _is_damaged(path)):
                return
            (aside / name).parent.mkdir(0o700, parents=True, exist_ok=True)
            durable.write_file(aside / name, path.read_bytes(), 0o600)
            kept_any = True
        _write(folder, backup, name)

    with durable.locked(folder):
        for name in sorted(backup.files.keys() - {policy_file.NAME}):
            put_back(name)
        saved = revocation_files.read_record(unpacked / RECORD) or RevocationRecord()
        saved.revocations.calls = revocation_files.read_calls(unpacked / CALLS)
        files = Owner(folder).revoker.files
        with files.restoring(saved):
            put_back(policy_file.NAME)
    return aside if kept_any else None


def _restore_files(backup: Backup, folder: Path) -> Restored:
    is_new = not folder.exists() or not any(folder.iterdir())
    if not is_new:
        _require_same_owner(backup, folder)
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    with durable.staging_folder(folder.absolute().parent if is_new else folder) as staging:
        unpacked = staging / "owner"
        unpacked.mkdir(0o700)
        for name in backup.files:
            _write(unpacked, backup, name)
        if not is_new:
            return Restored(backup.made, _restore_into(backup, unpacked, folder))
        unpacked.replace(folder.resolve())
        durable.sync(folder.absolute().parent)
    return Restored(backup.made, None)


def restore(source: Path, folder: Path) -> Restored:
    backup = _open(source)
    others = {name: content for name, content in backup.files.items() if not _is_catalog(name)}
    restored = _restore_files(replace(backup, files=others), folder)
    _restore_catalogs(backup, folder)
    return restored

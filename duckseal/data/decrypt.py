"""`duckseal decrypt`."""

from pathlib import Path, PurePosixPath
from typing import Any

from duckseal import durable
from duckseal.data import dataset, own_format, sources
from duckseal.data.schema import workbench
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing
from duckseal.progress import Progress
from duckseal.quoting import sql_string

_TEXT_FORMATS = {".csv": "csv", ".tsv": "csv, DELIMITER '\t'", ".jsonl": "json", ".ndjson": "json", ".json": "json"}


def _decrypt_file(
    ring: KeyRing, path: Path, target: Path, request: dict[str, Any], text_format: str | None = None
) -> None:
    protection = "listed" if "listed" in request else ring.describe(path, required=True, **request)["protection"]
    if protection in ("plain", "not_parquet"):
        raise DucksealError(f"{path} is not an encrypted Parquet file. `duckseal inspect` says what it is.")
    if protection != "duckdb" and text_format is None:
        ring.session.call("decrypt", {"path": path, "target": target, **request}, f"Cannot decrypt {path}")
        return
    with workbench(ring, target.parent, request["aad_prefix"]) as connection:
        reader = own_format.reader_for(connection, ring, path, protection)
        connection.execute(f"COPY (FROM {reader}) TO {sql_string(target)} (FORMAT {text_format or 'parquet'})")
    target.chmod(0o600)


def decrypt(
    source: str,
    destination: Path,
    ring: KeyRing,
    *,
    overwrite: bool = False,
    aad_prefix: str = "",
    digest: str | None = None,
) -> int:
    """Returns the number of files. They appear all at once, and only if every tag was right."""
    files: dict[Path, tuple[PurePosixPath, dict[str, Any]]]
    is_single = False
    if dataset.is_dataset(Path(source)) or digest is not None:
        catalog = ring.fetch_for_catalog(Path(source), digest, required=True)
        files = {
            Path(source, stored): (PurePosixPath(name, entry["path"]), {"listed": entry})
            for name, table in catalog["tables"].items()
            for stored, entry in zip(dataset.paths_of(table), table["files"], strict=True)
        }
    else:
        found = sources.find(source, ignoring=destination)
        is_single = found.is_single_file and not destination.is_dir()
        files = {
            path: (relative.with_name(relative.name.removesuffix(".encrypted")), {"aad_prefix": aad_prefix})
            for path, relative in found.files.items()
        }
    if is_single and destination.exists():
        if destination.samefile(source):
            raise DucksealError("The source is never changed. Give the decrypted file another name.")
        if not overwrite:
            raise DucksealError(f"{destination} already exists. Pass --overwrite to replace it.")
    elif not is_single and destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise DucksealError(f"{destination} is not an empty folder. Choose a new one; duckseal deletes no plaintext.")
    elif not is_single and destination.suffix.lower() in (".parquet", *_TEXT_FORMATS):
        raise DucksealError(f"{source} is a folder of files, so DEST must be a folder, not {destination}.")

    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    sizes = {path: path.stat().st_size for path in files}
    durable.require_space(destination.parent, sum(sizes.values()), "The decrypted copy")
    with (
        durable.staging_folder(destination.parent) as staging,
        Progress("Decrypting", sum(sizes.values()), "B") as progress,
    ):
        staged = staging / "plain"
        if not is_single:
            staged.mkdir(0o700)
        for path, (relative, request) in files.items():
            target = staged if is_single else staged / relative
            target.parent.mkdir(parents=True, exist_ok=True)
            _decrypt_file(
                ring, path, target, request, _TEXT_FORMATS.get(destination.suffix.lower()) if is_single else None
            )
            durable.sync(target)
            progress.advance(sizes[path])
        durable.publish(staged, destination)
    return len(files)

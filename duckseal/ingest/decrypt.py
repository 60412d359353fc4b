"""`duckseal decrypt`."""

import functools
import re
from pathlib import Path, PurePosixPath
from typing import Any

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.base.progress import Progress
from duckseal.base.quoting import sql_name, sql_string
from duckseal.dataset import aside, catalog, listing
from duckseal.ingest.plan import placement, provenance
from duckseal.ingest.sources import parquet_source
from duckseal.ingest.sources.parts import Part
from duckseal.ingest.working_database import WorkingDatabase, open_working_database
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.backends import storage_at
from duckseal.storage.gateway import shared as gateway
from duckseal.storage.locations import Location

_TEXT_FORMATS = {"csv": "csv", "tsv": "csv, DELIMITER '\t'", "jsonl": "json", "ndjson": "json", "json": "json"}
_COMPRESSIONS = {None: "", ".gz": ", COMPRESSION gzip", ".zst": ", COMPRESSION zstd"}
# Parquet under one of these names would only mislead.
_OTHER_FORMATS = (
    r"xls.?|ods|arrows?|feather|ipc|orc|avro|txt|tab|psv|html?|xml|(duck)?db|sqlite3?|sql|zip|tar|gz|zst|bz2|xz|lz4"
)


def _text_format(destination: Path) -> str | None:
    """The options of COPY for a file of that name, or None for Parquet."""
    if found := re.search(rf"\.({'|'.join(_TEXT_FORMATS)})(\.gz|\.zst)?$", destination.name.lower()):
        return _TEXT_FORMATS[found[1]] + _COMPRESSIONS[found[2]]
    if re.fullmatch(_OTHER_FORMATS, destination.suffix.lower()[1:]):
        raise DucksealError(
            f"duckseal cannot write {destination.name}. End the name in .parquet, or in .csv, .tsv or .jsonl, which "
            ".gz or .zst may follow."
        )
    return None


def _rounded_in_json(part: Part, db: WorkingDatabase) -> str | None:
    """DuckDB's JSON writer reads the fractions inside a JSON value as doubles."""
    for name in (name for name, kind in part.own_types.items() if re.search(r"\bJSON\b", kind)):
        fractions = f"regexp_extract_all({sql_name(name)}::VARCHAR, '\\d+\\.\\d*[1-9]')"
        is_lost = f"lambda n: len(n) > 16 AND NOT contains(to_json([{sql_name(name)}])::VARCHAR, n)"
        if db.run(f"SELECT 1 FROM {part.own_relation()} WHERE len(list_filter({fractions}, {is_lost})) > 0 LIMIT 1"):
            return f'digits of the numbers in "{name}"'
    return None


def _decrypt_file(
    ring: KeyRing, path: Location, target: Path, request: dict[str, Any], text_format: str | None
) -> None:
    protection = "listed" if "listed" in request else ring.describe(path, required=True, **request)["protection"]
    if protection in ("plain", "not_parquet"):
        raise DucksealError(f"{path} is not an encrypted Parquet file. `duckseal inspect` says what it is.")
    if protection != "duckdb" and text_format is None:
        request = {"path": path, "target": target, **request}
        ring.binding.run_all([functools.partial(ring.binding.call, "decrypt", request, f"Cannot decrypt {path}")], 1)
        return
    with open_working_database(ring, target.parent, request["aad_prefix"]) as db:
        part = parquet_source.open_part(str(path), path, db, request["aad_prefix"])
        lost = part.rounded_in_duckdb() if isinstance(part, parquet_source.ParquetPart) else None
        if lost is None and (text_format or "").startswith("json"):
            lost = _rounded_in_json(part, db)
        if lost:
            raise DucksealError(f"As text, {path} would lose {lost}. Decrypt it to a .parquet file.")
        db.run(f"COPY (FROM {part.own_relation()}) TO {sql_string(target)} (FORMAT {text_format or 'parquet'})")
    target.chmod(0o600)


def decrypt(
    source: str,
    destination: Location,
    ring: KeyRing,
    *,
    overwrite: bool = False,
    aad_prefix: bytes = b"",
    digest: str | None = None,
) -> int:
    """Returns the number of files. They appear all at once, and only if every tag was right."""
    if not isinstance(destination, Path):
        raise DucksealError(f"duckseal uploads no plaintext, so DEST cannot be {destination}. Name a local path.")
    placement.refuse_plaintext_inside_dataset(destination)
    files: dict[Location, tuple[PurePosixPath, dict[str, Any]]]
    origin = locations.parse(source)
    is_single = digest is None and storage_at(origin).is_file() and not destination.is_dir()
    if catalog.is_dataset(origin) or digest is not None:
        gateway.reach(origin)
        files = {
            aside.locate(origin, table, stored): (PurePosixPath(name, file.path), {"listed": file.to_json()})
            for name, table in catalog.load_with_keys(origin, ring, digest, required=True).tables.items()
            for stored, file in table.by_path().items()
        }
    else:
        found = listing.parquet_at(source, destination)
        gateway.reach(found.root)
        provenance.require_as_cataloged(found.files, ring, is_one_file=storage_at(origin).is_file())
        for note in found.notes():
            warn(note)
        files = {
            path: (
                PurePosixPath(str(locations.below(path, found.root)).removesuffix(".encrypted")),
                {"aad_prefix": aad_prefix},
            )
            for path in found.files
        }
    exists = f"{destination} already exists. Pass --overwrite to replace it."
    text_format = _text_format(destination) if is_single else None
    if is_single and destination.exists():
        if locations.are_same(destination, origin):
            raise DucksealError("The source is never changed. Give the decrypted file another name.")
        if not overwrite:
            raise DucksealError(exists)
    elif not is_single and destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise DucksealError(f"{destination} is not an empty folder. Choose a new one; duckseal deletes no plaintext.")
    elif not is_single and (destination.suffix.lower() == ".parquet" or _text_format(destination)):
        raise DucksealError(f"{source} is a folder of files, so DEST must be a folder, not {destination}.")

    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    sizes = {path: storage_at(path).size() for path in files}
    durable.require_space(destination.parent, sum(sizes.values()), "The decrypted copy")
    with (
        durable.staging_folder(destination.parent) as staging,
        durable.removed_if_killed(staging),
        Progress("Decrypting", sum(sizes.values()), "B") as progress,
    ):
        staged = staging / "plain"
        if not is_single:
            staged.mkdir(0o700)
        for path, (relative, request) in files.items():
            target = staged if is_single else staged / relative
            target.parent.mkdir(parents=True, exist_ok=True)
            _decrypt_file(ring, path, target, request, text_format)
            durable.sync(target)
            progress.advance(sizes[path])
        durable.publish(staged, destination, exists if is_single and not overwrite else None)
    return len(files)

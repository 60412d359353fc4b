"""`duckseal inspect`: how files are encrypted, which keys they need, and what is left unprotected."""

import dataclasses
import shlex
from pathlib import PurePosixPath
from typing import Any

from duckseal.base.binding import UnusableFile
from duckseal.base.errors import warn
from duckseal.dataset import aside, catalog, footers, listing
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.inspection import (
    ENCRYPTIONS,
    InspectedColumn,
    InspectedDataset,
    InspectedFile,
    InspectedTable,
    Inspection,
)
from duckseal.dataset.table import File, Table
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.failures import Cause, StorageError
from duckseal.storage.gateway import shared as gateway
from duckseal.storage.locations import Location

Json = dict[str, Any]


def unauthenticated_parts(found: Json) -> list[str]:
    """What a host could change unnoticed, from the result of `KeyRing.describe`."""
    plain = [column["name"] for column in found.get("columns", []) if column["protection"] == "plaintext"]
    parts = {
        "all of it is readable and can be changed": found["protection"] == "plain",
        "its pages have no AAD, so they can be exchanged": found["protection"] == "duckdb",
        f"these columns are in plaintext: {', '.join(plain)}": plain,
        "its AES-CTR pages have no tags, so they can be changed": found.get("algorithm") == "AES_GCM_CTR_V1",
        "the null and repetition levels of its v2 pages are in plaintext": found.get("plain_levels"),
    }
    return [part for part, applies in parts.items() if applies]


def _report_file(
    ring: KeyRing, path: Location, column_keys: dict[str, str], *, verify: bool, **request: Any
) -> InspectedFile:
    try:
        found = ring.describe(path, probe=True, verify=verify, **request)
    except UnusableFile as error:
        found = {"protection": "unreadable", "problem": str(error).rstrip(".")}
    footer_key = found.get("footer_key") or {}
    columns = found.get("columns")
    keys = [footer_key, *(column["key"] or {} for column in columns or [])]
    problem = found.get("problem")
    if verify and not found.get("verified") and problem is None:
        problem = f"it has no tags that duckseal can check, being {ENCRYPTIONS[found['protection']]}"
    if misplaced := catalog.misplaced_columns(column_keys, found) if columns else []:
        problem = (
            f'it does not have the column "{misplaced[0]}" under the table\'s key "{column_keys[misplaced[0]]}". '
            "`duckseal rekey` mends that"
        )
    readable_footer = ["the footer's schema and row counts are readable"] * (found["protection"] == "signed_footer")
    return InspectedFile(
        path=str(path),
        encryption=found["protection"],
        **{name: found.get(name) for name in ("algorithm", "aad_prefix", "rows", "created_by")},
        needs_aad_prefix=found.get("needs_aad_prefix", False),
        footer_key=footer_key.get("id"),
        wrapping=footer_key.get("wrapping"),
        external_key_material=footer_key.get("external"),
        key_ids=list(dict.fromkeys(key["id"] for key in keys if key.get("id"))),
        columns=columns
        and [
            InspectedColumn(
                name=column["name"],
                key={"plaintext": None, "footer_key": footer_key.get("id")}.get(column["protection"], key.get("id")),
                locked=column["protection"] != "plaintext" and ("problem" in key or "entry" not in found),
            )
            for column, key in zip(columns, keys[1:], strict=True)
        ],
        unprotected=unauthenticated_parts(found) + readable_footer,
        verified=found.get("verified", False) and not misplaced,
        problem=problem,
    )


def _mismatch_problem(folder: Location, mismatch: footers.Mismatch) -> str:
    if not mismatch.own:
        what = f'its own key material for "{mismatch.listed}" is missing or damaged'
    elif mismatch.own == mismatch.listed:
        what = f'it has another version or wrapping of the key "{mismatch.listed}" than the catalog'
    else:
        what = f'it has the key "{mismatch.own}" where the catalog names "{mismatch.listed}"'
    # With one id for both, no column that is rightly under the file's key is moved.
    ids = f"--from {shlex.quote(mismatch.listed)} --to {shlex.quote(mismatch.listed)}"
    command = f"duckseal keys rotate {shlex.quote(str(folder))} {ids}"
    return f"{what}, as after an unfinished rotation or copy. `{command}` mends that"


def _report_listed(
    ring: KeyRing, folder: Location, table: Table, name: PurePosixPath, file: File, *, verify: bool
) -> InspectedFile:
    """It is opened with the catalog's keys, so its own have to be compared with those."""
    path = aside.locate(folder, table, name)
    report = _report_file(ring, path, table.column_keys, verify=verify, listed=file.to_json())
    if report.verified and (found := footers.mismatches(ring, path, file)):
        return dataclasses.replace(report, verified=False, problem=_mismatch_problem(folder, found[0]))
    return report


def _stray_files(folder: Location, current: Catalog) -> list[str]:
    try:
        unlisted = listing.of_folder(folder)
    except StorageError as error:
        if error.cause != Cause.UNUSABLE_NAME:
            raise
        warn(f"{error} Until then, files that are not in the catalog cannot be shown.")
        return []
    unlisted.leave_out({folder / path: "it is listed" for path in current.by_path()})
    return [str(path) for path in unlisted.keep_parquet().files]


def inspect(text: str, ring: KeyRing, *, verify: bool, aad_prefix: bytes, digest: str | None) -> Inspection:
    folder = locations.parse(text)
    about = None
    if catalog.is_dataset(folder) or digest is not None:
        stored = catalog.read_stored(folder)
        key = ring.binding.call("catalog_key", stored, f"Cannot open the catalog in {folder}")["id"]
        about = InspectedDataset(text, key, catalog.digest_of(stored))
        if ring.path is not None or verify or digest is not None:
            current = catalog.load_with_keys(folder, ring, digest)
            gateway.reach(folder)
            tables = {
                name: InspectedTable(len(table.files), table.rows, list(map(str, table.order)))
                for name, table in current.tables.items()
            }
            strays = _stray_files(folder, current)
            about = dataclasses.replace(about, revision=current.revision, tables=tables, stray_files=strays)
            files = [
                _report_listed(ring, folder, table, path, file, verify=verify)
                for table in current.tables.values()
                for path, file in table.by_path().items()
            ]
            return Inspection(about, files)
    found = listing.parquet_at(text)
    gateway.reach(found.root)
    paths = found.files
    return Inspection(about, [_report_file(ring, path, {}, verify=verify, aad_prefix=aad_prefix) for path in paths])

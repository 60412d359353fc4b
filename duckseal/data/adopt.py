"""`duckseal adopt`: catalogs files that another writer encrypted, without changing them."""

from pathlib import Path, PurePosixPath

from duckseal.data import dataset, sources
from duckseal.data.inspect import unauthenticated_parts
from duckseal.data.schema import read_files, schema_of, workbench
from duckseal.errors import DucksealError, suggest
from duckseal.keys.ring import KeyRing
from duckseal.progress import Progress


def _find_tables(folder: Path, name: str | None) -> dict[str, str]:
    """Each table's name and folder. A folder that has files or partitions of its own is one table."""
    if not folder.is_dir():
        raise DucksealError(f"{folder} is not a folder. Name the folder that holds the tables.")
    paths = [path.relative_to(folder) for path in sources.parquet_files(folder)]
    if not paths:
        raise DucksealError(f"There is no Parquet file in {folder}. Check the path.")
    if any(len(path.parts) == 1 or "=" in path.parts[0] for path in paths):
        if nested := next((path for path in paths if len(path.parts) > 1 and "=" not in path.parts[0]), None):
            raise DucksealError(f"{folder} has files of its own as well as {nested}. Give each table a folder.")
        return {name or folder.resolve().name: "."}
    tables = {path.parts[0]: path.parts[0] for path in paths}
    if name is not None and name not in tables:
        raise DucksealError(f'{folder} has no table folder "{name}". {suggest(name, tables)}')
    return tables if name is None else {name: name}


def _verified(ring: KeyRing, path: Path, aad_prefix: str) -> dataset.Json:
    found = ring.describe(path, required=True, verify=True, aad_prefix=aad_prefix)
    parts = unauthenticated_parts(found)
    if not found.get("same_keys_in_all_row_groups", True):
        parts.append("its row groups have different keys")
    if parts:
        raise DucksealError(f"{path} cannot be adopted: {'; '.join(parts)}. Rewrite it with `duckseal encrypt`.")
    if not found.get("verified"):
        raise DucksealError(f"Cannot verify {path}: {found.get('problem', 'it is not a whole Parquet file')}.")
    return found


def _catalog_table(ring: KeyRing, folder: Path, aad_prefix: str) -> tuple[dataset.Json, str]:
    """Returns the table's entry, and the footer key of its first file."""
    paths = {path: PurePosixPath(path.relative_to(folder)) for path in sources.parquet_files(folder)}
    found = {}
    with Progress(f"Verifying {folder}", sum(path.stat().st_size for path in paths), "B") as progress:
        for path in paths:
            found[path] = _verified(ring, path, aad_prefix)
            progress.advance(path.stat().st_size)
    with workbench(ring, aad_prefix=aad_prefix) as connection:
        schema = schema_of(
            connection, [read_files([path]) for path in paths], sources.partition_columns(list(paths.values()))
        )
    column_keys = {c["name"]: c["key"]["id"] for each in found.values() for c in each["columns"] if c["key"]}
    files = [{"path": str(paths[path]), "rows": each["rows"], **each["entry"]} for path, each in found.items()]
    return {**schema.for_catalog(), "column_keys": column_keys, "files": files}, next(iter(found.values()))[
        "footer_key"
    ]["id"]


def adopt(
    folder: Path,
    ring: KeyRing,
    *,
    key: str | None,
    table: str | None,
    overwrite: bool,
    aad_prefix: str,
    digest: str | None,
) -> tuple[dict[str, dataset.Json], int, str]:
    """Returns the adopted tables, and the catalog's new revision and digest."""
    places = _find_tables(folder, table)
    adopted = {}
    with dataset.changing(folder, ring, key or "", digest) as change:
        for wanted, place in places.items():
            name, known = change.find_table(dataset.check_table_name(wanted))
            if known is None or overwrite:
                entry, footer_key = _catalog_table(ring, folder / place, aad_prefix)
                adopted[name] = change.catalog["tables"][name] = {"folder": place, **entry}
                change.catalog["key"] = change.catalog["key"] or footer_key
        if not adopted:
            raise DucksealError(
                f"The catalog of {folder} already has these tables. If you changed their files yourself, "
                "pass --overwrite to accept whatever is there now."
            )
        new_digest = change.commit(delete_unlisted=False)
    return adopted, change.catalog["revision"], new_digest

"""What `duckseal inspect` finds. The fields' names are those of its JSON, so they do not change."""

from dataclasses import dataclass

ENCRYPTIONS = {
    "not_parquet": "not a Parquet file, or cut short",
    "plain": "not encrypted",
    "duckdb": "DuckDB's own encryption",
    "encrypted_footer": "standard encryption with an encrypted footer",
    "signed_footer": "standard encryption with a signed plaintext footer",
    "unreadable": "unreadable",
}


@dataclass(frozen=True)
class InspectedColumn:
    name: str
    # The id of its key. None if it is in plaintext.
    key: str | None
    # Whether that key was not given.
    locked: bool


@dataclass(frozen=True)
class InspectedFile:
    path: str
    # One of ENCRYPTIONS.
    encryption: str
    algorithm: str | None
    aad_prefix: str | None
    rows: int | None
    created_by: str | None
    needs_aad_prefix: bool
    footer_key: str | None
    wrapping: str | None
    external_key_material: bool | None
    key_ids: list[str]
    # None while the footer cannot be read.
    columns: list[InspectedColumn] | None
    unprotected: list[str]
    verified: bool
    problem: str | None


@dataclass(frozen=True)
class InspectedTable:
    files: int
    rows: int
    # As `alter --order-by` takes it.
    order: list[str]


@dataclass(frozen=True)
class InspectedDataset:
    path: str
    catalog_key: str
    digest: str
    # These are known only with the catalog's key.
    revision: int | None = None
    tables: dict[str, InspectedTable] | None = None
    stray_files: list[str] | None = None


@dataclass(frozen=True)
class Inspection:
    dataset: InspectedDataset | None
    files: list[InspectedFile]

    def faults(self, *, verify: bool) -> int:
        """Without `verify`, a missing key is no fault."""
        if verify:
            return sum(not file.verified for file in self.files)
        return sum(file.encryption in ("unreadable", "not_parquet") for file in self.files)

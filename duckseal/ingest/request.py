"""What an owner asks `duckseal encrypt` to do, and what it reports back."""

from dataclasses import dataclass, field

from duckseal.dataset.schema import Schema


@dataclass(frozen=True)
class TextOptions:
    """None leaves it to detection."""

    encoding: str | None = None
    separator: str | None = None
    # The header's line, or 0 if there is none.
    header: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    text_columns: tuple[str, ...] = ()
    sheet: str | None = None
    # "on" or "off".
    quoting: str | None = None
    # Further cells that mean that there is no value.
    nulls: tuple[str, ...] = ()
    # For a sheet's merged cells: "fill" or "first".
    merged: str | None = None


@dataclass(frozen=True)
class Request:
    # Empty for the one that the table has.
    key: str
    # Column to key id.
    column_keys: dict[str, str] = field(default_factory=dict)
    table: str | None = None
    partition_by: tuple[str, ...] = ()
    overwrite: bool = False
    append: bool = False
    aad_prefix: bytes = b""
    digest: str | None = None
    text: TextOptions = field(default_factory=TextOptions)
    # Column to SQL type.
    types: dict[str, str] = field(default_factory=dict)
    drop_column_keys: tuple[str, ...] = ()
    # The table to take from a DuckDB database.
    from_table: str | None = None
    # Patterns of the files of a folder to leave out.
    skip: tuple[str, ...] = ()
    # Whether a replaced table's files stay until a vacuum.
    keep_old: bool = False
    # New columns that are meant to have no key of their own.
    no_column_keys: tuple[str, ...] = ()
    # The two meanings of overwriting a partitioned table with rows of only some of its partitions.
    replace_partitions: bool = False
    replace_table: bool = False
    allow_duplicates: bool = False
    allow_empty: bool = False

    @property
    def keeps_rows(self) -> bool:
        """Whether files of an existing table stay, so that the new ones have to fit them."""
        return self.append or self.replace_partitions

    @property
    def replaces_rows(self) -> bool:
        return self.overwrite or self.replace_partitions or self.replace_table


@dataclass(frozen=True)
class Stored:
    schema: Schema
    column_keys: dict[str, str]
    rows: int
    files: int
    notes: list[str]
    # The footer key's id.
    key: str
    # For a dataset.
    table: str | None = None
    revision: int | None = None
    digest: str | None = None
    # Whether nothing was appended, since the table has these rows already.
    is_repeat: bool = False

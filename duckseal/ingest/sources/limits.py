"""The largest sources that `duckseal encrypt` takes. docs/reference/sources.md lists them."""

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB

# Parquet's encryption numbers them in 15 bits.
COLUMNS = 32_767
# In characters: a row of CSV or a record of JSON, and the first line of a CSV file.
RECORD = 256 * MIB
FIRST_LINE = 16 * MIB
# What a workbook, or a source's compressed files other than text, may unpack to.
UNPACKED = 1024 * MIB


def check_columns(name: str, count: int) -> None:
    """Each field of a struct counts."""
    if count > COLUMNS:
        raise DucksealError(
            f"{name} has {count:,} columns, and Parquet's encryption allows {COLUMNS:,}. Split it into several tables."
        )

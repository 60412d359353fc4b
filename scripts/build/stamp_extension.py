"""Append the footer by which DuckDB recognises an extension, and refuses it in any other DuckDB version."""

import sys
from pathlib import Path

FIELD_SIZE = 32
SIGNATURE_SIZE = 256


def main(path: str, duckdb_version: str, own_version: str) -> None:
    fields = ["4", "linux_amd64", duckdb_version, own_version, "C_STRUCT_UNSTABLE", "", "", ""]
    footer = b"".join(field.encode().ljust(FIELD_SIZE, b"\0") for field in reversed(fields))
    with Path(path).open("ab") as extension:
        extension.write(footer + bytes(SIGNATURE_SIZE))


if __name__ == "__main__":
    main(*sys.argv[1:])

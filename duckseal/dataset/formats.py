"""What a file holds, going by its content. Its name only tells text files apart."""

import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from duckseal.base.errors import DucksealError
from duckseal.storage.backends import storage_at
from duckseal.storage.locations import Location

PARQUET_ENDINGS = (".parquet", ".parq", ".parquet.encrypted")
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ENDINGS = {"parquet": PARQUET_ENDINGS, "csv": (".csv", ".tsv", ".tab"), "json": (".jsonl", ".ndjson", ".json")}
_LONGEST_BLANK = 256
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
    rb"\x04\x22\x4d\x18": "lz4",
    rb"\xfd7zXZ\0": "xz",
}
# The first that matches wins. A kind with a space in it describes something that duckseal does not read.
_BINARY = {
    rb"PAR[1E](?![ -~]{8})": "parquet",
    rb"ARROW1\0\0|FEA1(?![ -~]{8})|\xff{4}": "arrow",
    rb".{8}DUCK.{2}\0{6}": "duckdb",
    rb"\xd0\xcf\x11\xe0": "excel",
    rb"PK\x03\x04": "a zip archive",
    rb"SQLite format 3\0": "an SQLite database",
    rb"ORC[^ -~]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"SEQ[\x01-\x06]": "a Hadoop sequence file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x04\x05]\x95": "a Python pickle",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"\0{12}\xc2\xea\x81\x60": "a SAS file",
    rb"PGDMP\x01": "a PostgreSQL dump",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb".{257}ustar": "a tar archive",
    rb"7z\xbc\xaf|Rar!\x1a": "a compressed archive",
    rb"\x7fELF": "a program",
}
_TEXT = {
    rb"(?i)<(!doctype html|html|head|body|table|meta|div|style)[\s>]": "an HTML page",
    rb"<\?xml|<!--|<[\w:.-]+(\s[^<>]*)?>\s*<": "an XML document",
    rb"\{\\rtf": "an RTF document",
    rb"(?i)((--|/\*).*+\s*+)*+((create|drop) table|insert into|begin transaction|(pragma|set) \w+ ?=)": "an SQL script",
    rb"\|.*\|\s*\n\|[-:| ]+\|\s": "a Markdown table",
    rb"---\s*\n(- |[\w-]+:)": "a YAML document",
    rb'(\[\s*)?\{\s*("([^"\\]|\\.)*"\s*:|\})': "json",
}


@dataclass(frozen=True)
class Format:
    # "parquet", "csv", "json", "excel", "arrow" or "duckdb", or else a description such as "a PDF document".
    kind: str
    compression: str | None = None

    @property
    def is_table(self) -> bool:
        return " " not in self.kind

    @property
    def may_hold_rows(self) -> bool:
        return self.is_table or re.search("archive|database|dump|ORC|Avro|Hadoop|SPSS|Stata|SAS", self.kind) is not None


def _bare_name(path: Location) -> str:
    return re.sub(r"\.(gz|gzip|bz2|zst|zstd|lz4|xz)$", "", path.name.lower())


def is_named_as_table(path: Location) -> bool:
    return kind_by_name(path) is not None or _bare_name(path).endswith((*WORKBOOK_ENDINGS, ".arrow", ".feather"))


def kind_by_name(path: Location) -> str | None:
    name = _bare_name(path)
    return next((kind for kind, endings in _ENDINGS.items() if name.endswith(endings)), None)


@contextmanager
def opened(path: Location, compression: str | None, name: str) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed. `name` is for errors."""
    if compression is None:
        with storage_at(path).open() as file:
            yield file
        return
    import pyarrow as pa

    with storage_at(path).open() as file:
        try:
            with lzma.open(file) if compression == "xz" else pa.CompressedInputStream(file, compression) as stream:
                yield stream
        except (OSError, EOFError, lzma.LZMAError) as error:
            raise DucksealError(f"{name} is damaged or cut short ({error}). Copy or export it again.") from None


def _first_match(patterns: dict[bytes, str], start: bytes) -> str | None:
    return next((found for pattern, found in patterns.items() if re.match(pattern, start)), None)


def _is_workbook(path: Location) -> bool:
    """Some writers put backslashes or capitals into the names, or choose other folders."""
    try:
        with storage_at(path).open() as file, zipfile.ZipFile(file) as archive:
            names = [name.replace("\\", "/").lower() for name in archive.namelist()]
            if "mimetype" in archive.namelist():
                return b"opendocument.spreadsheet" in archive.open("mimetype").read(100)
    except zipfile.BadZipFile:
        return False
    return any(re.fullmatch(r"content\.xml|(.*/)?(workbook\.(xml|bin)|worksheets/[^/]+\.xml)", name) for name in names)


def identify(path: Location, name: str) -> Format:
    with storage_at(path).open() as file:
        compression = _first_match(_COMPRESSIONS, file.read(16))
    with opened(path, compression, name) as file:
        start = file.read(4096)
    # `.` has to match any byte of a binary file.
    kind = _first_match({b"(?s)" + pattern: found for pattern, found in _BINARY.items()}, start)
    is_named_workbook = _bare_name(Path(name)).endswith(WORKBOOK_ENDINGS)
    # What is wrong with a damaged or compressed one shows only when it is read.
    if kind == "a zip archive" and (is_named_workbook or _is_workbook(path)):
        kind = "excel"
    if kind is None and is_named_workbook and _is_workbook(path):  # A zip archive may start with anything.
        kind = "excel"
    # Without zero bytes and marks, ASCII looks the same in UTF-8, UTF-16 and UTF-32.
    kind = kind or _first_match(_TEXT, start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n"))
    by_name = kind_by_name(Path(name))
    if kind is None and by_name is None and b"\0" not in start[:4] and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        controls = len(re.findall(rb"[\x02-\x08\x0e-\x19]", start))
        kind = "a binary file of no kind that duckseal knows" if controls * 50 > len(start) else None
    return Format(kind or by_name or "csv", compression)


def is_blank(path: Location, found: Format) -> bool:
    """Whether it is text with nothing in it but line breaks, spaces and a byte order mark."""
    if found.kind not in ("csv", "json") or storage_at(path).size() >= _LONGEST_BLANK:
        return False
    with opened(path, found.compression, str(path)) as file:
        content = file.read(_LONGEST_BLANK)
    blank = rb"(\xef\xbb\xbf)?\s*|(\xff\xfe|\xfe\xff)[\s\0]*"
    return len(content) < _LONGEST_BLANK and re.fullmatch(blank, content) is not None


def is_parquet(path: Location) -> bool:
    """A damaged file counts if its name says so, so that it gets an error and is not passed over."""
    with storage_at(path).open() as file:
        return _first_match(_BINARY, file.read(12)) == "parquet" or path.name.lower().endswith(PARQUET_ENDINGS)

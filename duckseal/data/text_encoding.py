"""Which encoding a text file is in."""

import codecs
import gzip
import io
import re
from pathlib import Path
from typing import BinaryIO

from duckseal.errors import DucksealError

# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def open_bytes(path: Path) -> gzip.GzipFile | BinaryIO:
    return gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    """Every kind of line ending reads as a newline."""
    return io.TextIOWrapper(open_bytes(path), encoding)


def _first_bad_line(path: Path, encoding: str) -> int | None:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with open_bytes(path) as file:
        while True:
            block = file.read(1 << 20)
            try:
                line += decoder.decode(block, final=not block).count("\n")
            except UnicodeError as error:
                return line + block[: getattr(error, "start", 0)].count(b"\n")
            if not block:
                return None


def _unmarked_utf16(sample: bytes) -> str | None:
    """UTF-16 has many zero bytes, all on one side. Stray NULs and NUL padding in other text do not."""
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) * 4 <= len(sample) or min(even, odd) * 10 > max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def detect(path: Path, given: str | None) -> str:
    """Reads the whole file, since the first odd byte may come late."""
    with open_bytes(path) as file:
        start = file.read(1 << 20)
    known = given or next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)
    known = known or _unmarked_utf16(start[:4096])
    try:
        bad_line = _first_bad_line(path, known or "utf-8")
    except LookupError:
        raise DucksealError(f'There is no encoding "{given}". Try utf-8, utf-16 or cp1252.') from None
    if bad_line is None:
        return known or "utf-8"
    has_utf8_too = re.search(r"[^\x00-\x7f]", start.decode(errors="ignore"))
    if known is None and not has_utf8_too and b"\0" not in start and _first_bad_line(path, "cp1252") is None:
        return "cp1252"
    raise DucksealError(
        f"{path}, line {bad_line}: this is not {known or 'UTF-8'} text. Save it as UTF-8, or give --encoding."
    )

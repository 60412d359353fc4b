"""A source past a limit is refused before the rest of it is read."""

import gzip
from pathlib import Path

import pyarrow as pa
import pytest

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.ingest.sources import limits
from tests.harness.datasets import parquet, store

pytestmark = pytest.mark.usefixtures("keys")


def endless(start, filler):
    """It is damaged after 40 MiB, which is an error of another kind for whoever reads that far."""
    frame = pa.compress(filler * (MIB // len(filler)), "zstd", asbytes=True)
    Path("t.zst").write_bytes(pa.compress(start, "zstd", asbytes=True) + frame * 40 + b"damaged")
    return "t.zst"


@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        (b"a,b\n1,", b"x", "longer than the limit"),
        (b'a,b\n1,2\n3,"x\n', b"4,5\n", "line 3: a quote is not closed within the limit"),
        (b"a", b",a", "first row is longer than the limit"),
        (b'{"a": "', b"x", "larger than the limit"),
        (b'{"a": [', b'"' + b"x" * 999 + b'",', "larger than the limit"),
        (b"PAR1\0", b"\0", "unpacks to more than the limit"),
    ],
    ids=["cell", "quote", "header", "string", "array", "parquet"],
)
def test_what_never_ends(start, filler, message, monkeypatch):
    for name in ("RECORD", "UNPACKED"):
        monkeypatch.setattr(limits, name, 8 * MIB)
    with pytest.raises(DucksealError, match=message):
        store(endless(start, filler))


@pytest.mark.parametrize("kind", ["csv", "parquet", "struct"])
def test_too_many_columns(kind):
    names = [f"c{number}" for number in range(limits.COLUMNS + 1)]
    source, one = "t", pa.array([1])
    if kind == "csv":
        Path("t").write_bytes(gzip.compress(f"{','.join(names)}\n{','.join('1' * len(names))}\n".encode()))
    elif kind == "parquet":
        parquet("t", dict.fromkeys(names, one), store_schema=False, write_statistics=False, compression="none")
    else:
        source = pa.table({"s": pa.StructArray.from_arrays([one] * len(names), names)})
    with pytest.raises(DucksealError, match=r"32,768 columns.*32,767"):
        store(source)

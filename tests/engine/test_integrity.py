"""A host that changes files gets an error that names the file, or the right answer."""

import random
import shutil
import struct
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.harness.commands import refused
from tests.harness.paths import FIXTURES
from tests.harness.pyarrow_files import arrow_open, arrow_write
from tests.harness.queries import one
from tests.harness.tables import people, rows_of

SMALL_PAGES = {"data_page_size": 256, "write_batch_size": 16, "row_group_size": 64, "write_page_index": True}
EVERY_COLUMN = {"pii": ["id", "email"], "finance": ["region", "salary"]}
QUERIES = [
    "FROM 'victim.parquet'",
    "SELECT count(*), max(id) FROM 'victim.parquet'",
    "FROM 'victim.parquet' WHERE id = 77",
]


def survives(con, variants, original):
    """Returns how many variants were refused."""
    Path("victim.parquet").write_bytes(original)
    right = [con.execute(query).fetchall() for query in QUERIES]
    refusals = 0
    for number, variant in enumerate(variants):
        Path("victim.parquet").write_bytes(variant)
        con.execute("CALL duckseal_load_keys('keys.toml')").fetchall()  # Drops the cached footer.
        try:
            assert [con.execute(query).fetchall() for query in QUERIES] == right, number
        except (duckdb.IOException, duckdb.InvalidInputException) as error:
            assert "victim.parquet" in str(error), number
            refusals += 1
    assert one(con, "SELECT 42") == 42
    return refusals


def footer_start(data):
    return len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]


def flipped(data, position, bit):
    return data[:position] + bytes([data[position] ^ 1 << bit]) + data[position + 1 :]


@pytest.mark.parametrize("writer", ["uniform", "column keys", "signed footer", "duckseal"])
def test_flipped_bits_and_truncation(con, writer):
    table = people(128)
    if writer == "duckseal":
        con.register("people", table)
        con.execute("SET duckseal_write_keys = 'footer; pii: email'; COPY people TO 't.parquet'")
    else:
        column_keys = None if writer == "uniform" else EVERY_COLUMN
        arrow_write(
            table, "t.parquet", column_keys, encryption={"plaintext_footer": writer == "signed footer"}, **SMALL_PAGES
        )
    data, rng = Path("t.parquet").read_bytes(), random.Random(writer)
    footer = footer_start(data)
    positions = [*rng.sample(range(len(data)), 400), *range(footer, footer + 40), *range(len(data) - 60, len(data))]
    variants = [flipped(data, position, rng.randrange(8)) for position in positions]
    variants += [data[:size] for size in (0, 3, 12, *rng.sample(range(len(data)), 30))]
    variants += [data[:cut] + data[cut + 50 :] for cut in rng.sample(range(len(data) - 50), 30)]
    assert survives(con, variants, data) > 0.7 * len(variants)


@pytest.mark.parametrize("swallowed", [1, 14, 27])
def test_a_signed_footer_that_runs_into_its_signature_does_not_pass_as_plain(con, swallowed):
    arrow_write(people(128), "t.parquet", EVERY_COLUMN, encryption={"plaintext_footer": True})
    data = Path("t.parquet").read_bytes()
    footer = footer_start(data)
    # An unknown binary field swallows the algorithm and the signature's start. Then the footer seems to stop.
    algorithm = data.index(b"\x1c\x1c\x28\x08", footer)
    stop = len(data) - 8 - 28 + swallowed - 1
    length = stop - algorithm - 3
    field = bytes([0xF8, length & 127 | 128, length >> 7])
    variant = data[:algorithm] + field + data[algorithm + 3 : stop] + b"\0" + data[stop + 1 : -9] + b"\1" + data[-8:]
    assert survives(con, [variant], data) == 1


def pages_of(path, group, column):
    """The spans of each header with its page."""
    chunk, data = arrow_open(path).metadata.row_group(group).column(column), Path(path).read_bytes()
    spans, start = [], chunk.data_page_offset
    while start < chunk.data_page_offset + chunk.total_compressed_size:
        end = start
        for _ in range(2):
            end += 4 + struct.unpack_from("<I", data, end)[0]
        spans.append(slice(start, end))
        start = end
    return spans


def test_exchanged_pages(con):
    same_size = {"compression": "none", "use_dictionary": False, "write_statistics": False, **SMALL_PAGES}
    for name, start in (("a", 0), ("b", 500)):
        numbers = pa.array(range(start, start + 128), pa.int64())
        properties = pq.encryption.create_encryption_properties(bytes(range(16)))
        pq.write_table(
            pa.table({"id": numbers, "twin": numbers[::-1]}),
            f"{name}.parquet",
            encryption_properties=properties,
            **same_size,
        )
    arrow_write(pa.table({"id": numbers, "twin": numbers}), "layout.parquet", **same_size)
    data, other = Path("a.parquet").read_bytes(), Path("b.parquet").read_bytes()
    first, second = pages_of("layout.parquet", 0, 0)[:2]
    variants = []
    for source in (
        data[second],
        data[pages_of("layout.parquet", 1, 0)[0]],
        data[pages_of("layout.parquet", 0, 1)[0]],
        other[first],
    ):
        assert len(source) == first.stop - first.start
        variants.append(data[: first.start] + source + data[first.stop :])
    assert survives(con, variants, data) == 4


@pytest.mark.parametrize("compression", ["none", "snappy"])
def test_gcm_relabelled_as_ctr_is_refused(con, compression):
    arrow_write(people(), "t.parquet", compression=compression)
    data = bytearray(Path("t.parquet").read_bytes())
    union = footer_start(data) + 1
    assert data[union] == 0x1C  # Field 1 of EncryptionAlgorithm, AES_GCM_V1.
    data[union] = 0x2C
    Path("t.parquet").write_bytes(data)
    for _ in range(2):
        with pytest.raises(duckdb.IOException, match="relabelled"):
            con.execute("FROM 't.parquet'").fetchall()


def test_a_relabelled_uncompressed_page_is_refused_even_with_its_tag_spoilt(con):
    arrow_write(people().select(["id"]), "t.parquet", compression="none", use_dictionary=False)
    (page,) = pages_of("t.parquet", 0, 0)
    data = bytearray(flipped(Path("t.parquet").read_bytes(), page.stop - 1, 0))
    data[footer_start(data) + 1] = 0x2C
    Path("t.parquet").write_bytes(data)
    with pytest.raises(duckdb.IOException, match="relabelled"):
        con.execute("FROM 't.parquet'").fetchall()


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "lz4", "brotli"])
def test_require_authenticated_refuses_every_relabelled_file(con, compression):
    arrow_write(people().select(["id"]), "t.parquet", compression=compression, use_dictionary=False)
    (page,) = pages_of("t.parquet", 0, 0)
    data = bytearray(flipped(Path("t.parquet").read_bytes(), page.stop - 1, 0))
    data[footer_start(data) + 1] = 0x2C
    Path("t.parquet").write_bytes(data)
    con.execute("SET duckseal_require_authenticated = true")
    with pytest.raises(duckdb.IOException, match="AES-CTR"):
        con.execute("FROM 't.parquet'").fetchall()


def test_a_crc_catches_damage_to_a_ctr_page(con):
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    arrow_write(people().select(["id"]), "t.parquet", encryption={"encryption_algorithm": "AES_GCM_CTR_V1"}, **options)
    Path("t.parquet").write_bytes(flipped(Path("t.parquet").read_bytes(), 2000, 0))
    with pytest.raises(duckdb.IOException, match="fails its CRC"):
        con.execute("FROM 't.parquet'").fetchall()


def test_require_authenticated_refuses_all_that_has_no_tag(con):
    pq.write_table(people(), "plain.parquet")
    shutil.copy("plain.parquet", "plain.bin")
    arrow_write(people(), "ctr.parquet", encryption={"encryption_algorithm": "AES_GCM_CTR_V1"})
    arrow_write(people(), "partly.parquet", {"pii": ["email"]})
    arrow_write(people(), "whole.parquet", data_page_version="2.0")
    con.execute("PRAGMA add_parquet_key('own', '0123456789abcdef')")
    con.execute("COPY (FROM 'plain.parquet') TO 'own.parquet' (ENCRYPTION_CONFIG {footer_key: 'own'})")
    refusals = {
        "'plain.parquet'": "not encrypted",
        "read_parquet('plain.bin')": "not encrypted",
        "'ctr.parquet'": "AES-CTR",
        "'partly.parquet'": 'column "id" is stored in plaintext',
        "read_parquet('own.parquet', encryption_config = {footer_key: 'own'})": "DuckDB's own format",
    }
    for table in refusals:
        assert con.execute(f"FROM {table}").fetchall() == rows_of(people())
    con.execute("SET duckseal_require_authenticated = true")
    for table, message in refusals.items():
        with pytest.raises(duckdb.IOException, match=message):
            con.cursor().execute(f"FROM {table}").fetchall()
    assert one(con, "SELECT count(email) FROM read_parquet(['whole.parquet', 'partly.parquet'])") == 908


def test_require_authenticated_refuses_parquet_javas_v2_levels(con):
    con.execute("SET duckseal_require_authenticated = true")
    with pytest.raises(duckdb.IOException, match="levels outside the encryption"):
        con.execute(f"SELECT email FROM '{FIXTURES}/spark/page_v2/*.parquet'").fetchall()


@pytest.mark.parametrize(
    ("footer", "message"),
    [
        (b"\x1c" * 5000, "nested more than 64"),
        (b"\x19\xfc\xff\xff\xff\xff\x07", "ends too early"),
        (b"\x18\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "ends too early"),
    ],
)
@pytest.mark.parametrize("magic", [b"PAR1", b"PARE"])
def test_hostile_footers_are_bounded(con, footer, message, magic):
    Path("t.parquet").write_bytes(magic + footer + struct.pack("<I", len(footer)) + magic)
    with pytest.raises(duckdb.IOException, match=message):
        con.execute("FROM 't.parquet'")


def test_a_huge_footer_is_refused_before_it_is_read(keys):
    with Path("t.parquet").open("wb") as sparse:
        sparse.seek(3 << 30)
        sparse.write(struct.pack("<I", 2 << 30) + b"PARE")
    assert "limit of 256 MiB" in refused("sql", "--keys", keys, "-c", "FROM 't.parquet'")

"""Reading standard encrypted Parquet that pyarrow wrote."""

import base64
import io
import json
import os
import random
import resource
import shutil
from pathlib import Path

import duckdb
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption as pe

import duckseal
from tests.harness.commands import sql
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.pyarrow_files import LocalKms, arrow_write, random_layout
from tests.harness.queries import info, one
from tests.harness.tables import people, random_table, rows_of

BY_COLUMN = {"pii": ["email"], "finance": ["salary"]}


def write_direct(table, path, key=KEYS["pii"], options=None, **encryption):
    pq.write_table(
        table, path, encryption_properties=pe.create_encryption_properties(key, **encryption), **(options or {})
    )


@pytest.mark.parametrize("seed", range(48))
def test_whatever_pyarrow_writes_reads_back(con, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    encryption = {
        "encryption_algorithm": rng.choice(["AES_GCM_V1", "AES_GCM_CTR_V1"]),
        "plaintext_footer": rng.random() < 0.5,
        "double_wrapping": rng.random() < 0.5,
        "internal_key_material": rng.random() < 0.7,
        "data_key_length_bits": rng.choice([128, 192, 256]),
    }
    column_keys = rng.choice([None, {"pii": ["blob", "list"], "finance": ["pair", "id"]}])
    arrow_write(table, "t.parquet", column_keys, encryption=encryption, **random_layout(rng))
    con.execute(f"SET disable_parquet_prefetching = {seed % 4 == 0}")  # Without it, reads start and end anywhere.
    assert con.execute("FROM 't.parquet'").fetchall() == rows_of(table)
    assert con.execute("FROM 't.parquet' WHERE id BETWEEN 610 AND 620").fetchall() == rows_of(table)[610:621]


@pytest.mark.parametrize(
    "name", ["a.parquet", "a.PARQUET", "a.parq", "a.ParQ", "a.parquet.encrypted", "a.Parquet.ENCRYPTED"]
)
def test_names_that_mean_parquet(con, name):
    arrow_write(people(), name)
    assert one(con, f"SELECT count(a.email) FROM '{name}'") == 454


def test_globs_partitions_and_mixed_files(con):
    arrow_write(people(10), "t/year=2023/a.parquet", BY_COLUMN)
    arrow_write(people(5).append_column("extra", pa.array([1] * 5)), "t/year=2024/b.parquet")
    pq.write_table(people(3), "t/year=2024/plain.parquet")
    con.execute("SET duckseal_allow_plain_files = true")
    query = (
        "SELECT year, count(email), sum(extra) FROM read_parquet('t/*/*.parquet', "
        "union_by_name = true) GROUP BY 1 ORDER BY 1"
    )
    assert con.execute(query).fetchall() == [(2023, 9, None), (2024, 6, 5)]
    assert (
        one(con, "SELECT content FROM read_blob('t/year=2023/a.parquet')") == Path("t/year=2023/a.parquet").read_bytes()
    )


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_a_locked_column_is_named_and_its_statistics_are_hidden(plaintext_footer):
    arrow_write(
        people(), "t.parquet", BY_COLUMN, encryption={"plaintext_footer": plaintext_footer}, write_page_index=True
    )
    con = duckseal.connect(keys=write_keys("some.toml", {name: KEYS[name] for name in ("footer", "finance")}))
    assert con.execute("SELECT count(*), sum(id), max(salary), min(region) FROM 't.parquet'").fetchall() == [
        (500, 124750, 1499.5, "east")
    ]
    for query in (
        "FROM {}",
        "SELECT max(email) FROM {}",
        "SELECT count(email) FROM {}",
        "SELECT id FROM {} WHERE email = 'x'",
    ):
        with pytest.raises(duckdb.IOException, match=r't.parquet": column "email" is locked: key "pii"'):
            con.execute(query.format("'t.parquet'")).fetchall()
    statistics = dict(
        con.execute("SELECT path_in_schema, stats_max_value FROM parquet_metadata('t.parquet')").fetchall()
    )
    assert (statistics["email"], statistics["salary"]) == (None, "1499.5")


def test_missing_and_wrong_keys():
    arrow_write(people(), "named.parquet")
    write_direct(people(), "unnamed.parquet")
    con = duckseal.connect()
    with pytest.raises(duckdb.IOException, match='key "footer" is not in the key ring'):
        con.execute("FROM 'named.parquet'")
    con.execute("CALL duckseal_load_keys(?)", [str(write_keys("wrong.toml", {"footer": bytes(16)}))])
    with pytest.raises(duckdb.IOException, match='key "footer" does not open it'):
        con.execute("FROM 'named.parquet'")
    with pytest.raises(duckdb.IOException, match="no key in the ring opens it"):
        con.execute("FROM 'unnamed.parquet'")
    con.execute("CALL duckseal_load_keys(?)", [str(write_keys("right.toml", KEYS))])
    assert one(con, "SELECT count(email) FROM read_parquet(['named.parquet', 'unnamed.parquet'])") == 908


def test_aad_prefixes(con):
    write_direct(people(), "stored.parquet", aad_prefix=b"part0")
    write_direct(people(), "hidden.parquet", aad_prefix=b"part0", store_aad_prefix=False)
    write_direct(people(), "none.parquet")
    for prefix, name, message in [
        ("", "stored", None),
        ("part0", "stored", None),
        ("part1", "stored", 'its AAD prefix is "part0", but "part1" was supplied'),
        ("part0", "hidden", None),
        ("", "hidden", "SET duckseal_aad_prefix"),
        ("part1", "hidden", "wrong AAD prefix"),
        ("part0", "none", "it has no AAD prefix"),
    ]:
        con.execute("SET duckseal_aad_prefix = ?", [prefix])
        if message is None:
            assert one(con, f"SELECT count(email) FROM '{name}.parquet'") == 454
        else:
            with pytest.raises(duckdb.IOException, match=message):
                con.execute(f"FROM '{name}.parquet'")


def test_material_from_a_local_wrap_client(con):
    class InJson(LocalKms):
        def wrap_key(self, key, master_id):
            wrapped = super().wrap_key(key, master_id).decode()
            return json.dumps({"localWrappingType": "LKW1", "masterKeyVersion": "NO_VERSION", "encryptedKey": wrapped})

    arrow_write(people(), "t.parquet", BY_COLUMN, kms=InJson(KEYS))
    assert one(con, "SELECT count(email) FROM 't.parquet'") == 454


def test_a_small_file_takes_one_host_read_each_time_that_it_is_opened(con):
    for number in range(20):
        write_direct(people(10), f"{number}.parquet")
    assert one(con, "SELECT count(email) FROM '*.parquet'") == 20 * (10 - people(10)["email"].null_count)
    assert info(con, "file_reads") <= 2 * 20 + 3  # The scan opens each twice, and the bind step looks at a few.


def test_a_changed_setting_holds_from_the_next_statement(con):
    pq.write_table(people(), "plain.parquet")
    other = con.cursor()
    for read in (con.read_parquet, lambda path: one(con, f"SELECT max(id) FROM '{path}'")):
        other.execute("SET duckseal_require_authenticated = false")
        read("plain.parquet")
        other.execute("SET duckseal_require_authenticated = true")
        with pytest.raises(duckdb.IOException, match="not encrypted"):
            read("plain.parquet")
    query = "SELECT max(id) FROM 'plain.parquet'"
    with pytest.raises(duckdb.IOException, match="not encrypted"):
        con.execute(
            f"RESET duckseal_require_authenticated; BEGIN; {query}; SET duckseal_require_authenticated = true; {query}"
        )


def test_missing_external_material_is_named(con):
    arrow_write(people(), "t.parquet", encryption={"internal_key_material": False})
    Path("_KEY_MATERIAL_FOR_t.parquet.json").unlink()
    with pytest.raises(duckdb.IOException, match="_KEY_MATERIAL_FOR_"):
        con.execute("FROM 't.parquet'")


class CountingMemory(fsspec.get_filesystem_class("memory")):
    cachable = False
    bytes_read = 0

    def _open(self, path, mode="rb", **options):
        file = super()._open(path, mode, **options)
        if mode != "rb":
            return file
        owner = self

        class Counted(io.BytesIO):
            def read(self, size=-1):
                data = super().read(size)
                owner.bytes_read += len(data)
                return data

        return Counted(file.getvalue())


def test_another_file_system_reads_and_writes(con):
    memory = CountingMemory()
    con.register_filesystem(memory)
    arrow_write(people(), "t.parquet", BY_COLUMN, encryption={"internal_key_material": False})
    for name in ("t.parquet", "_KEY_MATERIAL_FOR_t.parquet.json"):
        memory.pipe(f"/in/{name}", Path(name).read_bytes())
    con.execute("SET duckseal_write_keys = 'footer'; COPY (FROM 'memory:///in/*.parquet') TO 'memory:///out.parquet'")
    assert memory.cat("/out.parquet").endswith(b"PARE")
    assert con.execute("FROM 'memory:///out.parquet'").fetchall() == rows_of(people())


@pytest.mark.parametrize("lookup", ["id = 312345", "code = 'c1234'", "code = 'c1234x'"])
def test_a_point_lookup_uses_indexes_and_bloom_filters(con, lookup):
    """`id` is found through the page index. Each row group has its own codes, which only Bloom filters tell."""
    select = (
        "SELECT i AS id, 'c' || (i % 500 * 4 + i // 122880) AS code, md5(i::VARCHAR) AS payload FROM range(491520) t(i)"
    )
    con.execute(f"COPY ({select}) TO 'plain.parquet' (DATA_PAGE_SIZE_LIMIT 65536)")
    con.execute("SET duckseal_write_keys = 'footer; pii: code'")
    con.execute(
        f"COPY ({select}) TO 'sealed.parquet' (DATA_PAGE_SIZE_LIMIT 65536); SET parquet_prefetch_column_gap = 16384"
    )
    memory, used, answers = CountingMemory(), {}, {}
    con.register_filesystem(memory)
    for name in ("plain", "sealed"):
        memory.pipe(f"/{name}.parquet", Path(f"{name}.parquet").read_bytes())
        memory.bytes_read = 0
        answers[name] = con.execute(f"FROM 'memory:///{name}.parquet' WHERE {lookup}").fetchall()
        used[name] = memory.bytes_read
    assert answers["sealed"] == answers["plain"]
    assert used["sealed"] <= 1.2 * used["plain"]
    assert used["sealed"] < 0.3 * Path("sealed.parquet").stat().st_size


def test_one_of_a_hundred_columns_is_all_that_is_decrypted(con):
    arrow_write(
        pa.table({f"c{n}": pa.array(range(20_000), pa.int64()) for n in range(100)}),
        "wide.parquet",
        use_dictionary=False,
    )
    assert one(con, "SELECT sum(c50) FROM 'wide.parquet'") == sum(range(20_000))
    assert 0 < info(con, "bytes_decrypted") <= Path("wide.parquet").stat().st_size / 100


def test_a_glob_stays_within_the_descriptor_limit(keys):
    arrow_write(people(3), "many/0.parquet")
    for number in range(1, 1500):
        os.link("many/0.parquet", f"many/{number}.parquet")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    assert sql("SELECT count(email) AS n FROM 'many/*.parquet'", "--keys", keys, preexec_fn=limit) == [{"n": 3000}]


CACHES = [
    "SET parquet_metadata_cache = true; SET cache_local_files = true",
    "SET validate_external_file_cache = 'NO_VALIDATION'; SET cache_local_files = true",
]


def test_an_unvalidated_metadata_cache_is_refused(con):
    arrow_write(people(), "t.parquet")
    con.execute("; ".join(CACHES))
    with pytest.raises(duckdb.IOException, match="RESET validate_external_file_cache"):
        con.execute("SELECT count(*) FROM 't.parquet'")


@pytest.mark.parametrize("caches", CACHES)
@pytest.mark.parametrize("key", ["footer", "pii"])
def test_no_cache_answers_for_a_removed_key(con, caches, key):
    arrow_write(people(), "t/a.parquet", BY_COLUMN)
    shutil.copy("t/a.parquet", "t/b.parquet")
    con.execute(caches)
    queries = ["SELECT max(email) FROM 't/*.parquet'", "SELECT count(email) FROM 't/a.parquet'", "EXECUTE prepared"]
    con.execute(f"PREPARE prepared AS {queries[0]}")
    for query in queries * 2:
        assert one(con, query) in ("user000499@example.test", 454)
    con.execute("CALL duckseal_remove_key(?)", [key]).fetchall()
    for query in queries:
        with pytest.raises(duckdb.IOException, match=f'key "{key}" is not in the key ring'):
            con.execute(query).fetchall()


@pytest.mark.parametrize("caches", CACHES)
def test_no_cache_answers_for_a_replaced_file(con, caches):
    con.execute(caches)
    for start in (1000, 2000):  # The same size and time, so only the content tells them apart.
        write_direct(people(10, start).select(["id"]), "t.parquet", options={"compression": "none"})
        os.utime("t.parquet", (1e9, 1e9))
        assert con.execute("SELECT min(id), sum(id) FROM 't.parquet'").fetchall() == [(start, 10 * start + 45)]


def test_a_base64_key_of_128_bits_is_not_taken_for_192():
    write_direct(people(), "t.parquet")
    Path("k.toml").write_text(f'[keys]\n"any name" = "base64:{base64.b64encode(KEYS["pii"]).decode()}"\n')
    assert one(duckseal.connect(keys="k.toml"), "SELECT count(*) FROM 't.parquet'") == 500

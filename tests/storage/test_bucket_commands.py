"""The owner's commands on files and datasets in a bucket."""

import gzip
import json
import os
from pathlib import Path

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import duckseal
from duckseal.cli import main
from tests.harness.commands import ok, refused, sql
from tests.harness.datasets import WITH_KEY, parquet, rows, store
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.pyarrow_files import LocalKms, arrow_read, arrow_write
from tests.harness.tables import people, rows_of

pytestmark = pytest.mark.also_in("buckets")
KEYED = ["--keys", "keys.toml"]


@pytest.mark.parametrize(
    ("place", "advice"),
    [
        ("ftp://lake/data", "does not know the scheme ftp://"),
        ("s3a://lake/data", "Write s3://BUCKET/PATH"),
        ("s3:/lake/data", "Write s3://lake/data"),
        ("s3:///data", "does not begin with a bucket's name"),
        ("s3://id:hunter2@lake/data", "environment variables"),
        ("s3://lake/a/../b", "Write the path without them"),
    ],
)
def test_a_url_that_is_not_understood_is_an_error_and_no_folder(keys, place, advice):
    parquet("t.parquet", people())
    for command in (["encrypt", "t.parquet", place, *WITH_KEY], ["encrypt", place, "set", *WITH_KEY]):
        assert advice in (message := refused(*command))
        assert "hunter2" not in message
    with pytest.raises(duckseal.DucksealError, match=advice):
        duckseal.connect(keys, dataset=place)
    assert sorted(os.listdir()) == ["keys.toml", "t.parquet"]  # noqa: PTH208


def test_a_datasets_whole_life(lake, runtime):
    parquet("people.parquet", people())
    url = lake.url()
    ok("encrypt", "people.parquet", url + "/", *WITH_KEY, "--column-key", "pii=email", "--partition-by", "region")
    lake.store(people(100, 500), table="people", append=True)
    counted = sql("SELECT count(email) AS n FROM people", *KEYED, "--dataset", url, "--runtime", runtime)
    assert counted == [{"n": 545}]

    write_keys("keys.toml", KEYS | {"new": bytes(32)})
    assert main(["keys", "rotate", url, *KEYED, "--from", "footer", "--to", "new"]) == 0
    remaining = {"new": bytes(32), "pii": KEYS["pii"], "finance": KEYS["finance"]}
    write_keys("keys.toml", remaining)
    lake.download("set/people", "fetched")
    assert sum(arrow_read(path, LocalKms(remaining)).num_rows for path in Path("fetched").glob("*/*")) == 600

    assert main(["rekey", url, "people", *KEYED, "--column-key", "finance=salary", "--keep-old"]) == 0
    assert (len(lake.names("set/people")), len(lake.names("set/_duckseal_aside"))) == (6, 6)
    assert "Deleted 6 old files" in ok("vacuum", url, *KEYED)
    about = json.loads(ok("inspect", url, *KEYED, "--verify", "--json"))["dataset"]
    assert (about["revision"], about["stray_files"], about["tables"]) == (
        4,
        [],
        {"people": {"files": 6, "rows": 600, "order": []}},
    )
    assert main(["decrypt", url, "plain", *KEYED]) == 0
    assert duckdb.sql("SELECT id, region, email, salary FROM 'plain/*/*/*.parquet' ORDER BY 1").fetchall() == rows_of(
        people(600)
    )
    assert main(["drop", url, "people", *KEYED]) == 0
    assert main(["vacuum", url, *KEYED]) == 0
    assert lake.names() == ["_duckseal_catalog"]


@pytest.mark.only_in("slow", runtime="direct")
def test_a_single_file(lake, runtime):
    url = lake.url("files/a [1]*.parquet")
    lake.store(people(), "files/a [1]*.parquet", table=None, column_keys={"pii": "email"})
    with pytest.raises(duckseal.DucksealError, match="already exists"):
        lake.store(people(1), "files/a [1]*.parquet", table=None)
    lake.store(people(7), "files/a [1]*.parquet", table=None, overwrite=True)
    assert "key pii      email" in ok("inspect", url, *KEYED, "--verify")
    ok("decrypt", url, "a.csv", *KEYED)
    assert len(Path("a.csv").read_text().splitlines()) == 8
    assert "never changed" in refused("encrypt", url, url, *WITH_KEY, "--overwrite")
    assert "uploads no plaintext" in refused("decrypt", url, lake.url("plain.parquet"), *KEYED)

    options = [*KEYED, "--data", lake.url("files"), "--runtime", runtime]
    assert sql(f"SELECT count(email) AS n FROM '{lake.url('files')}/*.parquet'", *options) == [{"n": 6}]
    for unserved in (f"FROM '{lake.url('other')}/a.parquet'", f"PRAGMA duckseal_open_dataset('{lake.url('other')}')"):
        assert "Name its folder with --data" in refused("sql", *options, "-c", unserved)
    assert "duckseal encrypt" in refused("sql", *options, "-c", f"COPY (SELECT 1) TO '{lake.url('files')}/b.csv'")
    assert lake.names("files") == ["a [1]*.parquet"]


def write_sources():
    table = people(3000)
    Path("src").mkdir()
    duckdb.sql("COPY (FROM \"table\") TO 'src/a.csv'; COPY (FROM \"table\") TO 'src/a.jsonl'")
    duckdb.sql("COPY (FROM \"table\") TO 'src/parts' (FORMAT parquet, PARTITION_BY region)")
    duckdb.sql("ATTACH 'src/a.duckdb' AS out; CREATE TABLE out.t AS FROM \"table\"; DETACH out")
    Path("src/parts/_SUCCESS").touch()
    Path("src/parts/README.md").write_text("About these files.")
    Path("src/a.csv.gz").write_bytes(gzip.compress(Path("src/a.csv").read_bytes()))
    pq.write_table(table, "src/a.parquet")
    feather.write_feather(table, "src/a.arrow")
    arrow_write(table, "src/sealed/a.parquet", encryption={"internal_key_material": False})
    book = openpyxl.Workbook()
    for row in [table.column_names, *rows_of(table)]:
        book.active.append(row)
    book.save("src/a.xlsx")


@pytest.mark.only_in("slow")
def test_a_source_in_a_bucket_gives_what_it_gives_on_a_disk(lake):
    write_sources()
    lake.upload("src", "src")
    files = ["a.csv", "a.csv.gz", "a.jsonl", "a.parquet", "a.arrow", "a.xlsx", "a.duckdb", "sealed/a.parquet"]
    for source in [
        *files,
        "parts",
        "parts/",
        "parts/*/*.parquet",
        "parts/**/data_?.parquet",
        "par*",
        "parts/region=east",
    ]:
        for options in ({}, {"partition_by": "region"}) if source in ("a.parquet", "sealed/a.parquet") else [{}]:
            local = store(f"src/{source}", replace_table=True, keep_days=0, **options)
            expected = rows()
            remote = store(lake.url(f"src/{source}"), replace_table=True, keep_days=0, **options)
            assert (rows(), remote.schema, len(remote.notes)) == (expected, local.schema, len(local.notes)), source
            assert len(expected) in (1000, 3000)
    assert "There is no table at" in refused("encrypt", lake.url("src/nothing"), "set", *WITH_KEY)


def test_a_source_that_is_replaced_in_mid_read_stores_nothing(lake):
    lake.write("a.csv", b"n\n" + b"1\n" * 100_000)

    def replace_at_last(exchange, ask_store):
        if sum(each.method == "GET" and each.key.endswith("a.csv") for each in lake.proxy.log) == 4:
            lake.write("a.csv", b"n\n" + b"2\n" * 100_000)
        return ask_store()

    lake.proxy.meddle = replace_at_last
    assert "was replaced while it was read" in refused("encrypt", lake.url("a.csv"), "set", *WITH_KEY)
    assert not Path("set").exists()


def test_a_delta_table_is_refused_there_too(lake):
    parquet("delta/day=1/a.parquet", people())
    lake.upload("delta", "delta")
    lake.write("delta/_delta_log/0.json", b"{}")
    for source in ("delta", "delta/day=1/a*.parquet"):
        assert "Delta format" in refused("encrypt", lake.url(source), "set", *WITH_KEY)


def test_adopting_what_pyarrow_encrypted(lake):
    for part in range(2):
        arrow_write(people(50, 50 * part), f"theirs/t/p={part}/0.parquet", encryption={"internal_key_material": False})
    lake.upload("theirs", "set")
    assert '"t": 100 rows in 2 files' in ok("adopt", lake.url(), *KEYED)
    assert main(["keys", "rotate", lake.url(), *KEYED, "--to", "finance"]) == 0
    write_keys("keys.toml", {"finance": KEYS["finance"]})
    assert lake.rows("SELECT p, max(id) FROM t GROUP BY 1 ORDER BY 1") == [(0, 49), (1, 99)]
    assert main(["drop", lake.url(), "t", *KEYED, "--keep-days=0"]) == 0
    assert lake.names() == ["_duckseal_catalog"]


def test_a_copy_between_a_folder_and_a_bucket_opens_unchanged(lake):
    odd = ["a/b =*?[c", "ü +%41#&", None, "NULL", ".", "back\\slash\n"]
    table, expected = pa.table({"n": range(6), "p": odd}), list(enumerate(odd))
    digest = store(table, partition_by="p").digest
    lake.upload("set", "copy")
    with duckseal.connect("keys.toml", dataset=lake.url("copy"), digest=digest) as connection:
        assert connection.execute("FROM t ORDER BY n").fetchall() == expected
    lake.store(table, "copy", append=True, allow_duplicates=True)
    lake.download("copy", "back")
    assert duckseal.connect("keys.toml", dataset="back").execute("FROM t ORDER BY n").fetchall() == sorted(
        expected * 2, key=lambda row: row[0]
    )


def test_no_plaintext_is_uploaded_or_staged(lake):
    marker = b"Zq8xMARKERx8qZ"
    lake.write("a.csv", b"n,text\n" + b"".join(b"%d,%s%d\n" % (n, marker, n) for n in range(5000)))
    pq.write_table(
        pa.table({"n": [1], "text": [marker.decode()]}), buffer := pa.BufferOutputStream(), compression="none"
    )
    lake.write("a.parquet", buffer.getvalue())
    seen = []

    def look_at_disk(exchange, ask_store):
        if exchange.method == "PUT":
            files = [path for top in ("cache", "tmp") for path in Path(top).rglob("*") if path.is_file()]
            seen.extend([exchange.body, *(path.read_bytes() for path in files)])
        return ask_store()

    lake.proxy.meddle = look_at_disk
    Path("tmp").mkdir()
    environment = os.environ | {"XDG_CACHE_HOME": str(Path("cache").absolute()), "TMPDIR": str(Path("tmp").absolute())}
    for source in ("a.csv", "a.parquet"):
        ok("encrypt", lake.url(source), lake.url(), *WITH_KEY, "--table", "t", "--append", env=environment)
    assert sum(content.endswith(b"PARE") for content in seen) >= 4
    assert not [content for content in seen if marker[:8] in content]
    assert lake.rows("SELECT count(*) FROM t") == [(5001,)]


@pytest.mark.only_in("buckets")
def test_requests_do_not_grow_with_the_dataset_and_long_listings_are_whole(lake):
    def costs(below):
        new = pa.table({"n": [-1], "p": [0], "added": ["x"]})
        append = lake.requests_of(lambda: lake.store(new, below, append=True))
        return len(append), len(lake.requests_of(lambda: lake.rows("DESCRIBE t", below)))

    lake.store(pa.table({"n": [0, 1], "p": [0, 1]}), "small", partition_by="p")
    lake.store(pa.table({"n": range(1100), "p": range(1100)}), partition_by="p")
    assert costs("set") == costs("small")
    with duckseal.connect("keys.toml", data=lake.url()) as connection:
        assert connection.execute("SELECT count(*) FROM glob(?)", [lake.url("set/t/*/*.parquet")]).fetchone() == (1101,)
    assert main(["drop", lake.url(), "t", *KEYED, "--keep-old"]) == 0
    assert "Deleted 1,101 old files" in ok("vacuum", lake.url(), *KEYED)
    assert lake.names() == ["_duckseal_catalog"]


@pytest.mark.only_in("buckets")
def test_a_sweep_reads_a_dataset_there(lake):
    lake.store(people(50_000))
    Path("queries").mkdir()
    Path("queries/a.sql").write_text("SELECT max(email) FROM t")
    Path("own.toml").write_text(
        f'workload = "sql"\nqueries = "queries"\ndataset = "{lake.url()}"\nkeys = "keys.toml"\n'
        'repeats = 1\ncold = true\n[[configuration]]\nname = "a"\nkind = ["shell", "server"]\n'
        '[[configuration]]\nname = "b"\nencryption = "none"\n'
    )
    ok("bench", "run", "own.toml")
    (measurements,) = Path().rglob("measurements.jsonl")
    found = [json.loads(line) for line in measurements.read_text().splitlines()]
    assert {row["status"] for row in found} == {"ok"}
    assert len({row["configuration"] for row in found if row["phase"] == "cold"}) == 3


def test_sql_reads_plain_text_files_there(lake):
    lake.write("raw/a.csv", b"n\n1\n2\n")
    lake.write("raw/b.csv.gz", gzip.compress(b"n\n3\n"))
    lake.write("raw/c.json", b'{"n": 4}\n')
    with duckseal.connect("keys.toml", data=[lake.url("raw")]) as connection:
        for name, total in (("a.csv", 3), ("b.csv.gz", 3), ("c.json", 4), ("*.csv", 3)):
            assert connection.execute(f"SELECT sum(n) FROM '{lake.url('raw')}/{name}'").fetchall() == [(total,)]
        assert connection.execute(f"SELECT content FROM read_text('{lake.url('raw')}/a.csv')").fetchone() == (
            "n\n1\n2\n",
        )


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("AWS_ENDPOINT_URL", lambda url: url.removeprefix("http://")),
        ("AWS_ENDPOINT_URL", "{} ".format),
        ("AWS_ACCESS_KEY_ID", "{}\r".format),
        ("AWS_SECRET_ACCESS_KEY", "{}\n".format),
    ],
)
def test_a_mistyped_variable_is_named_but_not_shown(lake, monkeypatch, capsys, name, spoil):
    value = os.environ[name]
    monkeypatch.setenv(name, spoil(value))
    assert main(["inspect", lake.url(), *KEYED]) == 1
    message = capsys.readouterr().err.removeprefix("duckseal: ")
    assert (message.startswith(name), value in message) == (True, False)


def test_no_url_becomes_a_folder_here(keys):
    Path("a.csv").write_text("n\n1\n")
    before = sorted(Path().iterdir())
    for almost in (" s3://lake/x", "s3:lake/x", "s3//lake/x"):
        assert "Write s3://lake/x" in refused("encrypt", "a.csv", almost, *KEYED, "--key", "footer")
    assert "on this machine" in refused("keys", "new", "k", "--keys", "s3://lake/keys.toml")
    assert "on this machine" in refused("owner", "init", "--folder", "s3://lake/owner")
    assert sorted(Path().iterdir()) == before

"""SQL neither writes plaintext nor mixes it with encrypted rows, unless it is asked to."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from tests.harness.datasets import parquet
from tests.harness.pyarrow_files import arrow_write
from tests.harness.queries import one


def written():
    return sorted(path.name for path in Path().rglob("*") if path.is_file() and path.name != "keys.toml")


@pytest.mark.parametrize("target", ["'a.parquet'", "'a.csv'", "'out' (FORMAT parquet, PARTITION_BY n)"])
def test_write_keys_do_not_end_with_the_cursor_that_set_them(con, target):
    con.cursor().execute("SET duckseal_write_keys = 'footer'").close()
    copy = f"COPY (SELECT 1 AS n, 2 AS m) TO {target}"
    for connection in (con, con.cursor()):
        with pytest.raises(duckdb.InvalidInputException, match="has closed"):
            connection.execute(copy)
    assert written() == []
    con.execute("RESET duckseal_write_keys").execute(copy)
    assert len(written()) == 1


@pytest.mark.parametrize(
    "target",
    ["'a.csv'", "'a.csv.gz'", "'a.json'", "'a.parquet' (FORMAT csv)", "'out' (FORMAT csv, PARTITION_BY n)"],
)
def test_other_formats_are_refused_while_write_keys_are_set(con, target):
    con.execute("SET duckseal_write_keys = 'footer'")
    copy = f"COPY (SELECT 'secret' AS PARENT, 1 AS n) TO {target}"
    for connection in (con, con.cursor()):
        with pytest.raises(duckdb.InvalidInputException, match="duckseal_allow_plain_writes"):
            connection.execute(copy)
    assert written() == []
    con.execute("SET duckseal_allow_plain_writes = true").execute(copy)
    assert len(written()) == 1


@pytest.mark.parametrize("key_id", ["", "foter"])
def test_a_script_that_goes_on_after_a_failed_set_writes_nothing(con, key_id):
    for statement in (f"SET duckseal_write_keys = '{key_id}'", "COPY (SELECT 1) TO 'a.parquet'"):
        with pytest.raises(duckdb.InvalidInputException):
            con.execute(statement)
    assert written() == []


def test_a_refused_write_leaves_the_old_file(con):
    Path("a.csv").write_text("old")
    con.execute("SET duckseal_write_keys = 'footer'")
    for query in ("SELECT 1", "SELECT 1 LIMIT 0"):
        with pytest.raises(duckdb.InvalidInputException):
            con.execute(f"COPY ({query}) TO 'a.csv' (HEADER false)")
    assert (written(), Path("a.csv").read_text()) == (["a.csv"], "old")


@pytest.mark.parametrize("planted", [0, 3, 9])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM 'd/*/*.parquet'",
        "SELECT sum(n) FROM read_parquet('d/**', union_by_name = true)",
        "SELECT n FROM parquet_scan('d/*/*.parquet') WHERE day = {planted}",
        "SELECT count(*) FROM read_parquet(['d/day=1/a.parquet', 'd/day={planted}/a.parquet'])",
        "INSERT INTO sink SELECT n FROM 'd/*/*.parquet'",
        "COPY sink FROM 'd/*/*.parquet'",
    ],
)
def test_a_plain_file_among_encrypted_ones_is_an_error(con, query, planted):
    for day in (1, 2, 4, 5):
        arrow_write(pa.table({"n": [1]}), f"d/day={day}/a.parquet")
    parquet(f"d/day={planted}/a.parquet", {"n": [100]})
    con.execute("CREATE TABLE sink (n BIGINT)")
    query = query.format(planted=planted)
    for _ in range(2):
        with pytest.raises(duckdb.IOException, match=rf"day={planted}/a.parquet. is not encrypted"):
            con.execute(query).fetchall()
    with pytest.raises(duckdb.IOException, match="is not encrypted"):
        con.execute(f"PREPARE later AS {query}").execute("EXECUTE later").fetchall()
    con.execute("SET duckseal_allow_plain_files = true")
    assert one(con, query) > 0


def test_plain_files_by_themselves_read_as_ever(con):
    for name in "abc":
        parquet(f"plain/{name}.parquet", {"n": [1]})
        arrow_write(pa.table({"n": [1]}), f"sealed/{name}.parquet")
    con.sql("FROM read_parquet(['sealed/a.parquet', 'plain/a.parquet'])")
    assert one(con, "SELECT count(*) FROM 'plain/*.parquet' JOIN 'sealed/*.parquet' USING (n)") == 9

"""The catalog's ranges: which files a filter opens, that no row is lost, and who can learn them."""

import datetime
import json
import random
import re
import shutil
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import duckseal
from duckseal.base.quoting import sql_string
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from tests.harness.commands import ok
from tests.harness.datasets import rows, store
from tests.harness.master_keys import KEYS, only, write_keys
from tests.harness.paths import STORED
from tests.harness.pyarrow_files import arrow_write
from tests.harness.servers import Deployment

pytestmark = pytest.mark.usefixtures("keys")


def day_of(number, **more):
    day = datetime.date(2024, 1, 1) + datetime.timedelta(number)
    moment = datetime.datetime.combine(day, datetime.time(12))
    columns = {"n": number, "day": day, "at": moment, "name": f"name{number:02}", "email": f"secret{number:02}", **more}
    return pa.table({name: [value] * 3 for name, value in columns.items()})


def keep_only(*numbers, folder="set"):
    """Deletes the other days' files, so that a query fails if it opens one."""
    (table,) = catalog.load(Path(folder), KeyRing(Path("keys.toml")))[0].tables.values()
    for number, path in enumerate(table.by_path()):
        if number not in numbers:
            Path(folder, path).unlink()


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """A column comes on the sixth day."""
    folder = tmp_path_factory.mktemp("days")
    keys = write_keys(folder / "keys.toml", KEYS)
    for number in range(8):
        more = {"late": number} if number >= 5 else {}
        table = day_of(number, **more)
        store(table, folder / "set", keys=keys, append=True, column_keys={"pii": "email"}, no_column_keys=more)
    return folder / "set"


@pytest.mark.parametrize(
    ("where", "matching"),
    [
        ("day = '2024-01-04'", [3]),
        ("day = $day", [3]),
        ("day BETWEEN '2024-01-03' AND '2024-01-04'", [2, 3]),
        ("\"at\" >= '2024-01-04' AND \"at\" < '2024-01-05'", [3]),
        ("\"at\"::DATE = '2024-01-04'", [3]),
        ("n IN (1, 6)", [1, 6]),
        ("n = 1 OR n > 6", [1, 7]),
        ("5 < n", [6, 7]),
        ("name LIKE 'name03%'", [3]),
        ("email = 'secret02'", [2]),
        ("late <= 5", [5]),
        ("n = (SELECT max(range) FROM range(5))", [4]),
        ("n = 99", []),
    ],
)
def test_a_filter_opens_only_the_matching_files(days, where, matching):
    shutil.copytree(days, "set")
    keep_only(*matching)
    parameters = {"day": datetime.date(2024, 1, 4)} if "$" in where else {}
    connection = duckseal.connect("keys.toml", dataset="set")
    found = connection.execute(f"SELECT n, count(name) FROM t WHERE {where} GROUP BY n ORDER BY n", parameters)
    assert found.fetchall() == [(number, 3) for number in matching]


EDGES = {
    "TINYINT": ["-128", "-1", "0", "127"],
    "BIGINT": ["-9223372036854775808", "-5", "7", "9223372036854775807"],
    "UBIGINT": ["0", "9223372036854775807", "9223372036854775808", "18446744073709551615"],
    "DECIMAL(4,2)": ["-99.99", "-0.05", "0", "0.5", "10"],
    "DECIMAL(38,10)": ["-1e25", "-0.0000000001", "1.5", "922337203.6854775808", "1e25"],
    "FLOAT": ["-inf", "-0.0", "0", "0.1", "16777217", "nan"],
    "DOUBLE": ["-1e308", "-0.0", "5e-324", "0.1", "1", "inf", "nan"],
    "DATE": ["-infinity", "0044-03-15 (BC)", "1969-12-31", "2024-02-29", "infinity"],
    "TIMESTAMP": ["-infinity", "1969-12-31 23:59:59.999999", "2024-02-29", "2024-02-29 00:00:00.000001", "infinity"],
    "TIMESTAMP_NS": ["1969-12-31 23:59:59.999999999", "2024-02-29", "2024-02-29 00:00:00.000000001"],
    "TIMESTAMPTZ": ["1969-12-31 23:00:00+00", "2024-02-29 00:00:00+05", "2024-02-29 00:00:00-05"],
    "VARCHAR": ["", "A", "a", "b", "é", "x" * 32, "x" * 33, "x" * 32 + "y", "\U0010ffff" * 40, "\ud7ff" * 40],
}


def random_filter(rng):
    number, (kind, values) = rng.choice(list(enumerate(EDGES.items())))
    column = rng.choice([f"c{number}"] * 5 + [f"TRY_CAST(c{number} AS VARCHAR)", f"TRY_CAST(c{number} AS DOUBLE)"])
    kind = kind if column == f"c{number}" else column.rpartition(" ")[2][:-1]
    if kind == "VARCHAR" and rng.random() < 0.3:
        column += " COLLATE NOCASE"
    a, b = (f"TRY_CAST('{rng.choice(values)}' AS {kind})" for _ in range(2))
    operator = rng.choice(["=", "<", "<=", ">", ">=", "<>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"])
    return rng.choice(
        [
            *[f"{column} {operator} {a}", f"{a} {operator} {column}"] * 2,
            f"{column} {rng.choice(['', 'NOT'])} BETWEEN {a} AND {b}",
            f"{column} {rng.choice(['', 'NOT'])} IN ({a}, {b})",
            f"{column} {operator} {a} OR {column} {rng.choice(['IS NULL', f'= {b}'])}",
            f"{column} IN (SELECT unnest([{a}, {b}]))",
            f"{column} IS {rng.choice(['', 'NOT'])} NULL",
        ]
    )


def test_no_filter_loses_a_row():
    """The reference reads the same files by their names, so it has no catalog to skip them by."""
    rng, writer = random.Random(15), duckdb.connect()
    for file in range(12):
        made = []
        for _ in range(rng.choice([1, 1, 2])):
            picked = [(kind, rng.choice([*values, None])) for kind, values in EDGES.items()]
            cells = [f"{'NULL' if v is None else sql_string(v)}::{kind} AS c{n}" for n, (kind, v) in enumerate(picked)]
            made.append(f"SELECT {file} AS file, {', '.join(cells)}")
        Path("source").mkdir(exist_ok=True)
        writer.execute(f"COPY ({' UNION ALL '.join(made)}) TO 'source/{file}.parquet'")
    store("source")
    connection = duckseal.connect("keys.toml", dataset="set")
    connection.execute("SET TimeZone = 'Asia/Kolkata'")
    for _ in range(700):
        where = " AND ".join(f"({random_filter(rng)})" for _ in range(rng.choice([1, 1, 2])))
        if rng.random() < 0.02:
            connection.execute(rng.choice(["SET default_collation = 'nocase'", "RESET default_collation"]))
        ours, reference = (
            connection.execute(f"SELECT file FROM {relation} WHERE {where} ORDER BY 1").fetchall()
            for relation in ("t", "'set/t/*.parquet'")
        )
        assert ours == reference, where


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ("15::INTEGER", "0.5::DECIMAL(3,1)", "x > 10"),
        ("1.5::DECIMAL(2,1)", "10.25::DECIMAL(4,2)", "x BETWEEN 1 AND 2"),
        ("DATE '2024-01-01'", "TIMESTAMP '1970-01-01 09:00:00'", "x > '2023-01-01'"),
        ("15::TINYINT", "-2 ** 40::BIGINT", "x = 15"),
    ],
)
def test_a_widened_column_loses_no_row(old, new, where):
    for number, value in enumerate((old, new)):
        store(duckdb.sql(f"SELECT {number} AS n, {value} AS x"), append=True)
    assert rows(f"SELECT n FROM t WHERE {where}") == [(0,)]


def test_adopted_and_rotated_files_have_ranges():
    for number in range(3):
        keyed = {"pii": ["email"], "finance": ["n", "day", "at", "name"]}
        arrow_write(day_of(number), f"set/t/{number}.parquet", keyed)
    ok("adopt", "set", "--keys", "keys.toml")
    write_keys("keys.toml", KEYS | {"new": bytes(16)})
    ok("keys", "rotate", "set", "--keys", "keys.toml", "--from", "pii", "--to", "new")
    keep_only(1)
    assert rows("SELECT DISTINCT n FROM t WHERE email = 'secret01'") == [(1,)]


def test_files_without_ranges_are_read_beside_new_ones():
    shutil.copytree(STORED / "3682012/dataset", "set")
    shutil.copy(STORED / "3682012/keys.toml", "keys.toml")
    before = rows("FROM people ORDER BY id")
    first = duckseal.connect("keys.toml", dataset="set").sql(
        "SELECT * REPLACE (-7 AS id) FROM people ORDER BY id LIMIT 1"
    )
    store(first.to_arrow_table(), table="people", append=True, key=json.loads(inspected())["dataset"]["catalog_key"])
    assert rows("FROM people WHERE id >= 0 ORDER BY id") == before
    assert rows("SELECT id FROM people WHERE id < 0") == [(-7,)]


def inspected():
    return ok("inspect", "set", "--keys", "keys.toml", "--json")


def test_the_catalogs_key_shows_no_range_of_a_column_under_another_key():
    store(day_of(1), column_keys={"pii": "email"})
    store(pa.table({"word": ["secret-word"]}), table="other", key="finance")
    document = json.dumps(KeyRing(only("footer")).unseal(Path("set/_duckseal_catalog").read_bytes(), ""))
    assert ("name01" in document, "secret" in document) == (True, False)


def test_a_role_cannot_probe_the_range_of_a_column_that_it_lacks(days, tmp_path):
    """The server has the column's key for the other role. `schema` names a column that the view does not have."""
    shutil.copytree(days, "set")
    server = Deployment(tmp_path, "native", Path("set"), "keys.toml")
    server.edit_policy("[roles.analyst]", '[roles.hr]\ntables = ["*"]\nkeys = ["pii"]\n\n[roles.analyst]')
    for user, role in (("ana", "analyst"), ("hr", "hr")):
        server.add_user(user, role)
    url = f"duckseal://{catalog.load(Path('set'), KeyRing(Path('keys.toml')))[0].id}/t/"
    schema = "MAP {'email': {name: 'email', type: 'VARCHAR', default_value: 'secret02'}}"
    probe = f"EXPLAIN ANALYZE SELECT count(*) FROM read_parquet('{url}', schema = {schema}) WHERE email = 'secret02'"

    def files_read(user):
        with server.connect(user) as connection:
            return int(re.search(r"Files Read: (\d+)", str(connection.execute(probe).fetchall()))[1])

    with server.running():
        server.unlock()
        assert (files_read("hr"), files_read("ana")) == (1, 8)


def test_rows_that_duckdb_fetches_by_their_files_number_come_from_that_file(days):
    """For a few rows of many columns, DuckDB scans twice. Only the first scan has a filter on the sorted column."""
    shutil.copytree(days, "set")
    query = "SELECT n, name, email FROM t WHERE n = ? ORDER BY n LIMIT 1"
    connection = duckseal.connect("keys.toml", dataset="set")
    for number in range(8):
        assert connection.execute(query, [number]).fetchall() == [(number, f"name{number:02}", f"secret{number:02}")]
    keep_only(3)
    assert connection.execute(query, [3]).fetchall() == [(3, "name03", "secret03")]


@pytest.mark.parametrize("nesting", ["{}", "[{}]"])
def test_times_from_before_a_column_had_a_zone_are_utc_for_every_reader(nesting):
    old, new = (
        duckdb.sql(f"SELECT {number} AS n, {nesting.format(value)} AS x")
        for number, value in enumerate(["TIMESTAMP '1970-01-01 01:00:00'", "TIMESTAMPTZ '1970-01-01 02:00:00+00'"])
    )
    store(old)
    store(new, append=True, types={"x": str(new.types[1])})
    connection = duckseal.connect("keys.toml", dataset="set")
    connection.execute("SET TimeZone = 'Asia/Kolkata'")
    time = "x" if nesting == "{}" else "x[1]"
    assert connection.execute(f"SELECT epoch({time}) FROM t ORDER BY n").fetchall() == [(3600,), (7200,)]
    assert connection.execute(f"SELECT n FROM t WHERE {time} = '1970-01-01 01:00:00+00'").fetchall() == [(0,)]


def test_a_field_of_a_struct_can_be_compared_with_null():
    for number in range(2):
        store(pa.table({"s": [{"n": number}]}), append=True)
    assert rows("SELECT s.n FROM t WHERE s.n IN (NULL, 1)") == [(1,)]
    assert rows("SELECT count(*) FROM t WHERE s.n IS DISTINCT FROM NULL") == [(2,)]

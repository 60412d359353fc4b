"""All that the release with ranges, history, views and leases stored still opens whole.

stored/97b82eb was written by commit 97b82eb. Its views.json has the rows that a server of that release gave.
"""

import datetime
import json
import math
import shutil
from decimal import Decimal
from pathlib import Path

import psycopg
import pyarrow as pa
import pytest

import duckseal
from duckseal.base.errors import DucksealError
from tests.harness.commands import ok, refused, run
from tests.harness.owner_service import Service, connect_once_ready
from tests.harness.queries import info, one
from tests.harness.servers import Deployment
from tests.harness.tables import rows_of
from tests.harness.views import customers, orders
from tests.stored.releases import enter_release

VISITS = [
    (n, datetime.date(2026, 1, day), n / 4, f"user{n}@example.test", "late" if day == 3 else None)
    for day, ids in ((1, (1, 2, 3)), (2, (4, 5, 6)), (3, (2**40,)))
    for n in ids
]


@pytest.fixture(autouse=True)
def stored(tmp_path):
    enter_release("97b82eb", tmp_path)


def rows(query, dataset="set"):
    with duckseal.connect(keys="keys.toml", dataset=dataset) as con:
        return con.execute(query).fetchall()


def test_every_table_has_its_rows():
    assert rows("FROM visits ORDER BY id") == VISITS
    assert rows("FROM customers ORDER BY id") == rows_of(customers(range(20)))
    assert rows("FROM orders ORDER BY ALL") == sorted(rows_of(orders()))
    assert rows("FROM daily ORDER BY id") == [(1, 10), (2, 20)]
    assert rows("SELECT whole, real, price FROM measures ORDER BY price") == [
        (10**16, 0.1, Decimal("4.10")),
        (1, 1e16, Decimal("5.00")),
    ]
    assert math.isnan(rows("SELECT max(small) FROM measures")[0][0])
    ok("inspect", "set", "--keys", "keys.toml", "--verify")


def test_it_still_knows_the_files_that_it_was_given():
    assert duckseal.encrypt("daily.csv", "set", keys="keys.toml", append=True).is_repeat


def test_its_ranges_still_skip_files():
    def reads(condition):
        with duckseal.connect(keys="keys.toml", dataset="set") as con:
            assert one(con, f"SELECT max(email) FROM visits WHERE {condition}") == "user6@example.test"
            return info(con, "file_reads")

    assert reads("day = '2026-01-02'") < reads("day(day) = 2")


def test_the_aside_folder_serves_the_earlier_revision_until_a_vacuum():
    shutil.copytree("set", "earlier")
    (catalog,) = Path("owner/catalogs").glob("*/7-*")
    shutil.copy(catalog, "earlier/_duckseal_catalog")
    assert rows("FROM customers ORDER BY id", "earlier") == rows_of(customers(range(10)))
    assert "Deleted 1 old file" in ok("vacuum", "set", "--keys", "keys.toml")
    assert rows("SELECT count(*) FROM customers") == [(20,)]


def test_its_catalog_migrates_with_its_history_and_keeps_the_old_files_that_it_had():
    (old_file,) = Path("set/_duckseal_aside").rglob("*.parquet")
    before = [each.revision for each in duckseal.history("set", "visits", keys="keys.toml")]
    assert duckseal.delete("set", "visits", where="id = 2", keys="keys.toml").files_replaced == 1
    assert Path("set/_duckseal_catalog").read_bytes().startswith(b"duckseal catalog 2\n")
    assert rows("FROM visits ORDER BY id") == [row for row in VISITS if row[0] != 2]
    assert [each.revision for each in duckseal.history("set", "visits", keys="keys.toml")] == [9, *before]
    duckseal.restore("set", "visits", revision=before[0], keys="keys.toml")
    assert (rows("FROM visits ORDER BY id"), old_file.exists()) == (VISITS, True)
    duckseal.delete("set", "customers", where="id = 3", erase=True, keys="keys.toml")
    assert not old_file.exists()


def test_it_takes_further_changes():
    Path("more.csv").write_text("id,day,fee,email\n7,2026-01-04,1.75,user7@example.test\n")
    ok("encrypt", "more.csv", "set", "--table", "visits", "--append", "--keys", "keys.toml", "--key", "footer")
    ok("keys", "new", "next", "--keys", "keys.toml")
    ok("keys", "rotate", "set", "--keys", "keys.toml", "--from", "pii", "--to", "next")
    added = (7, datetime.date(2026, 1, 4), 1.75, "user7@example.test", None)
    assert rows("FROM visits ORDER BY id") == sorted([*VISITS, added])


def test_the_audit_log_is_checked_against_its_lease():
    records = [json.loads(line) for line in ok("owner", "log", "audit", "--json").splitlines()]
    assert [record["$year"] for record in records if record["event"] == "call"] == ["2025", "2026"]
    assert (records[-1]["event"], records[-1]["number"]) == ("lock", 63)
    assert "have no columns to search" in run("owner", "log", "audit", "--column", "customers.email").stderr
    (log,) = Path("audit").iterdir()
    log.write_bytes(log.read_bytes()[:3000])
    assert "lost its tail" in refused("owner", "log", "audit")


def test_the_owners_folder_serves_the_same_views_pseudonyms_counts_and_users(tmp_path):
    server = Deployment(tmp_path, "native", "set", "keys.toml")
    shutil.rmtree(server.owner)
    shutil.copytree("owner", server.owner)  # The server takes the owner's certificate from there.
    server.owner = Path("owner").absolute()
    with server.running(), Service(server):
        north = connect_once_ready(server, "north")
        for view, expected in json.loads(Path("views.json").read_text()).items():
            assert [list(row) for row in north.execute(f"FROM {view}")] == expected
        assert connect_once_ready(server, "ana").execute("FROM visits ORDER BY id").fetchall() == VISITS

        partner = connect_once_ready(server, "partner")
        assert partner.execute("FROM revenue(2026)").fetchall() == [("north", 1170), ("south", 75)]
        with pytest.raises(psycopg.errors.ConfigurationLimitExceeded):  # The release had counted two of three.
            partner.execute("FROM revenue(2026)")
        with pytest.raises(DucksealError):
            server.connect("gone")


def preview(view):
    found = json.loads(ok("owner", "preview", "--role", "north", "--json", "-c", f"FROM {view}"))
    return [list(row.values()) for row in found]


def store(table, columns, **options):
    duckseal.encrypt(pa.table(columns), "set", keys="keys.toml", key="footer", table=table, **options)


def test_its_views_keep_their_columns_and_pseudonyms_through_a_load_that_comes_before_any_command():
    store("customers", {"id": [20], "ssn": ["078-05-1120"]}, append=True, column_keys={"pii": "ssn"})
    store("measures", {"small": [0.123456789012], "whole": [0.5]}, append=True)
    expected = json.loads(Path("views.json").read_text())
    assert preview("pay") == [*expected["pay"], [20, None, None]]
    measures = preview("measures")
    assert (len(measures), [row for row in measures if row[2]]) == (3, expected["measures"])


def test_without_its_last_catalog_a_view_keeps_its_columns_unless_their_table_has_changed():
    shutil.rmtree("owner/catalogs")
    assert "region VARCHAR, salary VARCHAR\n" in ok("owner", "check")
    Path("owner/columns.json").unlink()
    store("customers", {"id": [20], "ssn": ["078-05-1120"]}, append=True, column_keys={"pii": "ssn"})
    assert "customers.salary, customers.ssn. List the columns" in refused("owner", "check")

"""A table or view that a server cannot read fails alone, and comes back without ending a session."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa
import pytest

from duckseal.base.errors import DucksealError
from duckseal.owner.folder import Owner
from tests.harness.dataset_storage import on_disk, tampering
from tests.harness.datasets import store
from tests.harness.needs import require
from tests.harness.queries import one
from tests.harness.views import customers, deploy_with, faults, health, release, store_dataset
from tests.harness.waiting import wait_until

ROLES = """
[roles.staff]
tables = ["customers", "orders"]

[roles.north.views]
customers = "SELECT id FROM customers WHERE region = 'north'"
sales = "SELECT amount FROM orders"
"""
COUNT = "SELECT count(region) FROM customers"
COLUMNS = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'customers' ORDER BY 1"


@pytest.fixture(autouse=True)
def dataset():
    store_dataset()


def files_of(table):
    with on_disk("set"):
        return {path: path.read_bytes() for path in Path("set", table).iterdir()}


def append(ids):
    """Returns the new file and its bytes."""
    before = files_of("customers")
    store(customers(ids), table="customers", append=True)
    (added,) = files_of("customers").items() - before.items()
    return added


def put(server, path, content):
    """None removes the file."""
    with tampering("set", server.home / "spill"):
        path.unlink(missing_ok=True)
        if content is not None:
            path.parent.mkdir(exist_ok=True)  # A bucket keeps no empty folder.
            path.write_bytes(content)


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def assert_fails_before_any_row(connection, table):
    with pytest.raises(psycopg.Error, match=f'"{table}"') as failure:
        next(connection.cursor().stream(f"SELECT * FROM {table} LIMIT 1"))
    return str(failure.value)


@pytest.mark.only_in("slow", runtime="direct")
def test_a_bad_file_fails_only_its_table_and_the_views_on_it(runtime):
    (other,) = files_of("customers").values()
    path, content = append(range(100, 110))
    both = {("staff", "customers"), ("north", "customers")}
    with deploy_with(ROLES, runtime).running() as server:
        put(server, path, None)
        found = release(server)
        assert found.keys() == both
        assert all(path.name in problem and "missing" in problem for problem in found.values())
        assert (health(server).state, health(server).is_whole, health(server).reached) == ("ready", True, 3)
        staff, north = server.connect("staff"), server.connect("north")
        assert (one(staff, "SELECT count(*) FROM orders"), one(north, "SELECT count(*) FROM sales")) == (95, 95)
        assert staff.execute(COLUMNS).fetchall() == [("id", "bigint"), ("region", "text")]
        assert north.execute(COLUMNS).fetchall() == [("id", "bigint")]

        for bad in (None, b"", content[:-20], flipped(content, len(content) - 40), other):
            put(server, path, bad)
            assert release(server).keys() == both
            assert path.name in assert_fails_before_any_row(staff, "customers")
            assert path.name not in assert_fails_before_any_row(north, "customers")

        put(server, path, content)
        assert one(staff, COUNT) == 110
        assert release(server) == {}
        assert one(north, "SELECT count(*) FROM customers") == 55


def test_a_file_that_goes_bad_under_a_running_server_is_reported_until_it_is_back():
    ((path, content),) = files_of("customers").items()
    with deploy_with(ROLES).running() as server:
        assert release(server) == {}
        staff, north = server.connect("staff"), server.connect("north")
        put(server, path, None)
        assert release(server).keys() == {("staff", "customers")}

        # Only a query finds a damaged page, and a sound footer does not end that fault.
        put(server, path, flipped(content, 30))
        assert release(server) == {}
        with pytest.raises(psycopg.errors.IoError, match=path.name):
            staff.execute("SELECT sum(id) FROM customers")
        assert faults(server).keys() == release(server).keys() == {("staff", "customers")}
        assert_fails_before_any_row(staff, "customers")
        assert one(north, "SELECT count(*) FROM customers") == 50

        put(server, path, content)
        assert release(server) == {}
        assert one(staff, "SELECT sum(id) FROM customers") == 4950


def test_a_role_awaits_new_files_only_while_the_owner_says_so():
    with deploy_with(ROLES).running() as server:
        release(server)
        staff, north = server.connect("staff"), server.connect("north")
        path, content = append(range(100, 110))
        for so_far in (None, content[:100]):
            put(server, path, so_far)
            with pytest.raises(DucksealError, match=r"stays at its earlier revision.*lacks the file"):
                release(server)
            wait_until(lambda: not health(server).is_loading_views)
            assert (health(server).is_whole, health(server).reached, faults(server)) == (False, 2, {})
            assert (one(staff, COUNT), one(north, "SELECT count(*) FROM customers")) == (100, 50)

        assert release(server, awaits_files=False).keys() == {("staff", "customers"), ("north", "customers")}
        assert (health(server).is_whole, health(server).reached) == (True, 3)
        for connection in (staff, north):
            assert_fails_before_any_row(connection, "customers")

        # A later revision does not wait for a file that it did not add.
        store(pa.table({"n": [1]}), table="later")
        assert len(release(server)) == 2
        assert health(server).reached == 4

        put(server, path, content)
        assert release(server) == {}
        assert (one(staff, COUNT), one(north, "SELECT count(*) FROM customers")) == (110, 55)


def test_a_table_that_the_policy_adds_is_not_awaited():
    (path,) = files_of("orders")
    with deploy_with('[roles.staff]\ntables = ["customers"]').running() as server:
        release(server)
        staff = server.connect("staff")
        put(server, path, None)
        server.edit_policy('["customers"]', '["customers", "orders"]')
        append([100])
        assert release(server).keys() == {("staff", "orders")}
        assert one(staff, COUNT) == 101


def test_a_table_and_a_view_that_met_a_full_disk_load_when_there_is_room():
    require("user namespaces")
    store(duckdb.sql("SELECT hash(range) AS n FROM range(200000)"), table="large")
    roles = '[roles.staff]\ntables = ["large"]\n[roles.staff.views]\nodd = "FROM large WHERE n & 1 = 1"'
    server = deploy_with(roles, settings='spill = "small"')
    server.edit_policy("resident = []", 'resident = ["large"]')
    Path("small").mkdir()
    script = 'mount -t tmpfs -o size=16m none small && fallocate -l 16100k small/filler && exec "$@"'
    with server.running(prefix=["unshare", "-rm", "sh", "-c", script, "-"]):
        assert "Free some disk space" in release(server)["staff", "odd"]
        owner = Owner(server.owner)
        (instance,) = owner.state.read().instances
        assert "Free some disk space" in wait_until(lambda: owner.resident_tables(instance)[0].problem)
        staff = server.connect("staff")
        odd = one(staff, "SELECT count(*) FROM large WHERE n & 1 = 1")

        # The same release again does not make it start over.
        release(server)
        assert owner.resident_tables(instance)[0].problem

        Path(f"/proc/{server.process.pid}/cwd/small/filler").unlink()
        wait_until(lambda: owner.resident_tables(instance)[0].bytes and not faults(server))
        assert (one(staff, "SELECT count(*) FROM odd"), owner.resident_tables(instance)[0].problem) == (odd, None)


def test_catalog_queries_give_whole_answers_while_tables_come():
    names = [f"added_{n}" for n in range(12)]
    for name in names:
        store(pa.table({"a": [1], "b": [2]}), table=name)
    listing = (
        "SELECT relname, c.oid::regclass::text, count(attname) FROM pg_class c "
        "LEFT JOIN pg_attribute ON attrelid = c.oid WHERE relnamespace = 2200 GROUP BY ALL"
    )
    is_done = threading.Event()

    def read_catalog(connection):
        number = one(connection, "SELECT 'customers'::regclass::oid")
        while not is_done.is_set():
            rows = connection.execute(listing).fetchall()
            assert rows
            assert rows == [(name, name, 2) for name, _, _ in rows]
            assert one(connection, f"SELECT relname FROM pg_class WHERE oid = {number}") == "customers"
            with pytest.raises(psycopg.errors.UndefinedTable):  # DuckDB lists the catalog to suggest a name.
                connection.execute("FROM absent")
        return len(connection.execute(listing).fetchall())

    with deploy_with('[roles.staff]\ntables = ["customers"]').running() as server, ThreadPoolExecutor() as pool:
        server.unlock()
        readers = [pool.submit(read_catalog, server.connect("staff")) for _ in range(2)]
        try:
            for name in names:
                server.edit_policy('"customers"', f'"customers", "{name}"')
                server.unlock()
        finally:
            is_done.set()
        assert [reader.result() for reader in readers] == [len(names) + 1] * 2

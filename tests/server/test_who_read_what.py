"""The audit log has the columns that each statement reads, and who changed what."""

import json
import re
import shutil
from contextlib import suppress

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.commands import ok, refused, run
from tests.harness.dataset_storage import at
from tests.harness.owner_service import Service, connect_once_ready, is_cut_off
from tests.harness.stores import settled
from tests.harness.views import ROLES, deploy_with, health, store_dataset, unlock
from tests.harness.waiting import wait_until

WHOLE = '[roles.whole]\ntables = ["*"]\nkeys = ["*"]\n'
ALL = ["email", "id", "region", "salary"]
READS = {
    "SELECT 1": None,
    "SELECT count(*) FROM customers": {"customers": []},
    "FROM customers": {"customers": ALL},
    "SELECT id FROM customers WHERE email LIKE 'a%' ORDER BY region": {"customers": ["email", "id", "region"]},
    "SELECT c FROM customers c": {"customers": ALL},
    "SELECT id FROM (FROM customers) WHERE false": {"customers": ["id"]},
    "SELECT id FROM (SELECT DISTINCT * FROM customers)": {"customers": ALL},
    "SELECT id FROM (FROM customers EXCEPT FROM customers)": {"customers": ALL},
    "WITH c AS (FROM customers) SELECT a.id, b.email FROM c a, c b LIMIT 1": {"customers": ["email", "id"]},
    "SELECT amount FROM orders WHERE EXISTS (FROM customers WHERE id = customer)": {
        "customers": ["id"],
        "orders": ["amount", "customer"],
    },
    "SELECT max(email) FROM customers": {"customers": ["email"]},
    "SELECT salary::INTEGER FROM customers": {"customers": ["salary"]},
    "COPY (FROM v) TO STDOUT": {"customers": ["email", "id"]},
    "SELECT id FROM v": {"customers": ["id"]},
    "FROM m()": {"customers": ["salary"]},
    "SELECT s()": {"customers": ["email"]},
    "FROM query('SELECT email FROM cust' || 'omers')": {"customers": ["email"]},
    "EXECUTE p(3)": {"customers": ["email", "id"]},
    "EXECUTE p(4)": {"customers": ["email", "id"]},
    "CREATE TEMP TABLE copied AS SELECT email FROM customers": {"customers": ["email"]},
    "INSERT INTO copied SELECT salary FROM customers": {"customers": ["salary"]},
    "DELETE FROM copied WHERE email IN (SELECT region FROM customers)": {"customers": ["region"]},
    "SET VARIABLE x = (SELECT max(salary) FROM customers)": {"customers": ["salary"]},
    "DECLARE k CURSOR WITH HOLD FOR SELECT email FROM customers": {"customers": ["email"]},
    "SUMMARIZE customers": {"customers": ALL},
    "PIVOT customers ON email IN ('a') USING count(*) GROUP BY id": {"customers": ["email", "id"]},
    "EXPLAIN ANALYZE SELECT id FROM customers WHERE salary = 'x'": {"customers": ["id", "salary"]},
}


def attempt(connection, sql):
    with suppress(psycopg.errors.DataError):
        if sql.startswith("COPY"):
            with connection.cursor().copy(sql) as copy:
                list(copy)
        else:
            connection.execute(sql.encode())


@pytest.mark.parametrize("is_resident", [False, True])
def test_the_log_has_the_columns_that_each_statement_reads(is_resident):
    store_dataset()
    with deploy_with(WHOLE).running() as server:
        if is_resident:
            server.edit_policy("resident = []", 'resident = ["*"]')
        unlock(server)
        assert len(settled(server)) == 2 * is_resident
        user = server.connect("whole")
        user.execute("CREATE TEMP VIEW v AS SELECT id, email AS harmless FROM customers")
        user.execute("CREATE TEMP MACRO m() AS TABLE SELECT salary FROM customers")
        user.execute("CREATE TEMP MACRO s() AS (SELECT min(email) FROM customers)")
        user.execute("PREPARE p AS SELECT email FROM customers WHERE id = $1")
        for sql in READS:
            attempt(user, sql)
        for _ in range(3):
            user.execute("SELECT region FROM customers WHERE id = %s", [1], prepare=True)
            user.execute("SELECT salary FROM customers", prepare=True)
        queries = [each for each in server.records() if each["event"] == "query"]
    assert {each["sql"]: each.get("reads") for each in queries if each["sql"] in READS} == READS
    assert [each.get("reads") for each in queries[-6:]] == [
        {"customers": ["id", "region"]},
        {"customers": ["salary"]},
    ] * 3


def test_the_owner_asks_the_server_who_read_a_column():
    store_dataset()
    with deploy_with(WHOLE + ROLES).running() as server:
        unlock(server)
        server.connect("whole").execute("SELECT email FROM customers")
        server.stop()
        server.start()
        unlock(server)
        server.connect("whole").execute("SELECT id FROM customers")
        server.connect("north").execute("SELECT email FROM customers")
        server.connect("partner").execute("FROM revenue(year := 2025)")

        def who(*options):
            records = map(json.loads, ok("owner", "log", "--json", *options).splitlines())
            return [each["user"] for each in records]

        assert who("--column", "Customers.Email") == who(server.address, "--column", "customers.email")
        assert who("--column", "customers.email") == ["whole", "north"]
        assert who("--column", "customers.email", "--user", "north", "--since", "2020-01-01") == ["north"]
        assert who("--column", "customers.email", "--since", "2099-01-01T00:00:00+02:00") == []
        assert who("--column", "orders.*") == who("--column", "orders.amount") == ["partner"]
        assert 'Did you mean "customers.email"' in run("owner", "log", "--column", "customers.emial").stderr
        assert who("--column", 'public."customers"."email"') == ["whole", "north"]
        assert "TABLE.COLUMN" in refused("owner", "log", "--column", "email")

        first, latest = sorted((server.home / "audit").glob("*.log"), key=lambda log: log.stat().st_mtime)
        shutil.move(first, "hidden")
        assert first.stem[:16] in run("owner", "log").stderr
        with latest.open("r+b") as log:
            log.truncate(latest.stat().st_size - 10)
        assert "lost its tail" in refused("owner", "log", "--user", "north")


def test_a_search_for_a_column_finds_it_under_its_other_names():
    store_dataset()
    with deploy_with(WHOLE).running() as server:
        unlock(server)
        server.connect("whole").execute("SELECT email AS größe FROM customers")
        server.connect("whole").execute("SELECT region FROM customers")
        for renaming in ("email=address", "address=contact"):
            ok("alter", at("set"), "customers", "--rename", renaming, "--keys", "keys.toml")
        unlock(server)
        server.connect("whole").execute("SELECT contact FROM customers")
        for name in ("email", "address", "contact"):
            done = run("owner", "log", "--column", f"customers.{name}")
            assert re.findall(r'sql="SELECT (.*?) FROM', done.stdout) == ["email AS größe", "contact"]
            assert "renamed" in done.stderr


def test_a_change_of_max_calls_is_logged_and_ends_no_session():
    store_dataset()
    with deploy_with(f"{ROLES}max_calls = 1").running() as server, Service(server):
        partner = connect_once_ready(server, "partner")
        server.edit_policy("max_calls = 1", "max_calls = 7")
        ok("owner", "unlock")
        assert not is_cut_off(partner)
        (change,) = [each for each in server.records() if each["event"] == "unlock"][-1]["changes"]
    assert re.fullmatch(r"query revenue of partner changed: SQL \w+, reads orders \[.*\], max_calls 7", change)


def test_each_change_is_logged_with_who_made_it(fresh):
    fresh.unlock()
    ok("owner", "add-admin", "bob")
    fresh.unlock()
    as_bob = ["--folder", "owner/admins/bob"]
    ok("owner", "add-user", "new", "--role", "hr", *as_bob)
    ok("owner", "unlock", fresh.address, *fresh.options, *as_bob)
    ok("owner", "remove-user", "ana", *fresh.options, *as_bob)
    ok("owner", "remove-admin", "bob", *fresh.options)
    done = [
        (
            each["by"],
            each["event"],
            [change.partition(":")[0] for change in each.get("changes", [])] or each["affected"],
        )
        for each in fresh.records()
        if each.get("changes") or each.get("affected")
    ]
    assert done[1:] == [
        ("owner", "unlock", ["admin bob added"]),
        ("admin bob", "unlock", ["user new added"]),
        ("admin bob", "restrict", "user ana"),
        ("owner", "restrict", "admin bob"),
    ]
    assert ok("owner", "log", "--user", "bob").count('by="admin bob"') >= 2


@pytest.mark.parametrize("restarts", [False, True])
def test_a_removal_that_a_locked_server_hears_of_is_logged(fresh, restarts):
    ok("owner", "add-admin", "bob")
    fresh.unlock()
    if restarts:
        fresh.stop()
        fresh.start()
    else:
        fresh.lock()
    run("owner", "remove-user", "ana", fresh.address, *fresh.options, "--folder", "owner/admins/bob")
    fresh.lock()
    with suppress(DucksealError):  # This copy still lists her, and is told so.
        fresh.unlock()
    records = fresh.records()
    assert [each for each in records if each["event"] == "unlock"][-1]["changes"] == ["user ana removed"]
    assert [(each["by"], each["command"]) for each in records if each["event"] == "command"] == [
        ("admin bob", "remove-user ana")
    ]


def test_the_log_names_who_has_lifted_a_lock_under_the_service(fresh):
    ok("owner", "add-admin", "bob")
    with Service(fresh):
        connect_once_ready(fresh, "hr")
        ok("owner", "lock", *fresh.options)
        as_bob = ["owner", "unlock", fresh.address, *fresh.options, "--folder", "owner/admins/bob"]
        wait_until(lambda: health(fresh).has_other_service)
        assert "Lifted the lock" in ok(*as_bob)
        connect_once_ready(fresh, "hr")
        assert "command" in ok("owner", "log", "--user", "bob")

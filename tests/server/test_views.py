"""Views: a role gets the result of the owner's SQL, and nothing beneath it."""

import hashlib
import hmac
from pathlib import Path

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from duckseal.owner import policy_json, unlocking
from duckseal.owner.folder import Owner
from tests.harness.commands import ok, run
from tests.harness.datasets import store
from tests.harness.owner_service import Service, as_owner, connect_once_ready
from tests.harness.queries import one
from tests.harness.sparse_files import written_bytes
from tests.harness.stores import folder_of, indexes
from tests.harness.views import NORTH, ROLES, customers, deploy_with, faults, health, release, store_dataset, unlock
from tests.harness.waiting import wait_until

COUNT = "SELECT count(*) FROM customers"
# It takes hours.
ENDLESS = "SELECT max(hash(range, id)) AS n FROM range(1000000000000), customers"


@pytest.fixture(autouse=True)
def dataset():
    store_dataset()


@pytest.fixture
def server():
    with deploy_with(ROLES).running() as running:
        unlock(running)
        yield running


def append(ids):
    store(customers(ids), table="customers", append=True)


@pytest.mark.only_in("slow", runtime="direct")
def test_a_view_is_a_table_with_nothing_beneath_it(runtime):
    with deploy_with(ROLES, runtime).running() as server:
        assert "Waiting for the views" in ok(*server.as_owner("unlock"))
        assert "north    loaded, " in as_owner(server, "status")
        north = server.connect("north")
        assert north.execute("SELECT id, region FROM customers").fetchall() == [(n, "north") for n in range(0, 100, 2)]
        listed = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1"
        assert north.execute(listed).fetchall() == [("buyers", "BASE TABLE"), ("customers", "BASE TABLE")]
        columns = "SELECT column_name FROM information_schema.columns WHERE table_name = 'customers'"
        assert north.execute(f"{columns} ORDER BY ordinal_position").fetchall() == [("id",), ("region",), ("email",)]
        assert one(north, f"{COUNT} WHERE CASE WHEN region = 'south' THEN error(email) ELSE true END") == 50

        url = one(north, "SELECT value FROM duckdb_settings() WHERE name = 'allowed_directories'").split("'")[1]
        assert url.startswith("duckseal://")
        for attempt in (
            "FROM orders",
            "FROM everyone",
            'FROM "duckseal:orders"',
            f"FROM read_parquet('{url}customers/')",
            f"FROM read_parquet('{url}@1/customers/')",
            "SELECT pseudonym('user0@example.test')",
            "SELECT _pseudonym('user0@example.test')",
            "FROM revenue(year := 2025)",
            "FROM _duckseal_call('revenue', '2025')",
        ):
            with pytest.raises(psycopg.Error):
                north.execute(attempt)
        files = [*server.home.glob("spill/*.disk")] or folder_of(server).iterdir()
        spilled = b"".join(map(written_bytes, files))
        assert (len(spilled) > 0, b"north" in spilled) == (True, False)


def test_pseudonyms_join_within_a_role_differ_between_roles_and_last(server):
    north, partner = server.connect("north"), server.connect("partner")
    assert one(north, f"{COUNT} JOIN buyers USING (email)") == 30
    own = north.execute("SELECT email FROM customers").fetchall()
    assert set(own).isdisjoint(partner.execute("FROM everyone").fetchall())
    key = hmac.digest((server.owner / "pseudonym.key").read_bytes(), b"north", hashlib.sha256)
    assert own == [(hmac.digest(key, f"user{n}@example.test".encode(), "sha256")[:16].hex(),) for n in range(0, 100, 2)]
    server.stop()
    server.start()
    unlock(server)
    assert server.connect("north").execute("SELECT email FROM customers").fetchall() == own


def test_a_view_follows_revisions_and_a_transaction_keeps_its_own(server):
    north, steady = server.connect("north"), server.connect("north")
    steady.execute("BEGIN")
    assert one(steady, COUNT) == 50
    append(range(100, 110))
    unlock(server)
    assert (one(north, COUNT), one(steady, COUNT)) == (55, 50)
    north.execute("SET duckseal_revision = 2")
    with pytest.raises(psycopg.Error, match="only at the server's revision, which is 3"):
        north.execute(COUNT)


def test_the_shards_of_a_view_have_each_row_once(server):
    north, ids = server.connect("north"), []
    for index in range(3):
        north.execute(f"SET duckseal_shard = 'customers {index}/3'")
        ids.append([n for (n,) in north.execute("SELECT id FROM customers WHERE id > 10")])
    assert ([n for shard in ids for n in shard], all(ids)) == (list(range(12, 100, 2)), True)


def test_a_failed_refresh_keeps_only_what_the_policy_still_allows(server):
    failing = "id < 100 OR salary::INTEGER > 0"
    server.edit_policy("region = 'north'", f"region = 'north' AND ({failing})")
    unlock(server)
    north, partner = server.connect("north"), server.connect("partner")
    append([100])
    assert release(server).keys() == {("north", "customers")}
    assert "secret-100" in faults(server)["north", "customers"]
    with pytest.raises(psycopg.Error, match='view "customers" could not be loaded') as failure:
        north.execute(COUNT)
    assert (one(north, "SELECT count(*) FROM buyers"), one(partner, "SELECT count(*) FROM everyone")) == (60, 101)

    server.edit_policy("region = 'north'", "region = 'north' AND id > 50")
    assert release(server).keys() == {("north", "customers")}
    assert "secret-100" in as_owner(server, "status", command=run).stdout
    with pytest.raises(psycopg.OperationalError):
        north.execute("SELECT 1")
    assert one(server.connect("north"), "SELECT count(*) FROM buyers") == 60
    server.stop()
    assert "secret" not in str(failure.value) + server.log


def test_sessions_outlast_a_new_view_but_not_a_lost_one(server):
    north = server.connect("north")
    added = '[roles.north.views]\nanswer = "SELECT 42 AS n;"'
    server.edit_policy("[roles.north.views]", added)
    unlock(server)
    assert one(north, "FROM answer") == 42
    server.edit_policy(added, "[roles.north.views]")
    unlock(server)
    with pytest.raises(psycopg.OperationalError):
        north.execute(COUNT)
    assert len(indexes(folder_of(server))) == 3


@pytest.mark.only_in("slow")
def test_a_long_load_holds_up_no_removal_and_ends_with_its_view(server):
    partner = server.connect("partner")
    server.edit_policy(NORTH, ENDLESS)
    server.unlock()
    wait_until(lambda: "loading customers" in as_owner(server, "status"))
    server.remove_user("partner")
    server.unlock()
    with pytest.raises(psycopg.OperationalError):
        partner.execute("SELECT 1")
    server.edit_policy(ENDLESS, NORTH)
    unlock(server)
    assert one(server.connect("north"), COUNT) == 50


def test_the_service_refreshes_views_and_tells_of_those_that_fail():
    roles = ROLES.replace("region = 'north'", "region = 'north' AND (id < 200 OR salary::INTEGER > 0)")
    with deploy_with(roles).running() as server, Service(server) as service:
        north = connect_once_ready(server, "north")
        append(range(100, 110))
        wait_until(lambda: one(north, COUNT) == 55)
        assert (service.log.count("unlocked instance"), service.log.count("updated instance")) == (1, 1)
        append([200])
        service.await_line("ALARM")
        assert ("secret-200" in service.log, health(server).is_whole) == (True, True)

        # A view that no longer checks grants nothing, and does not let the table of its name through.
        server.edit_policy("[roles.north.views]", '[roles.north]\ntables = ["*", "orders"]\n[roles.north.views]')
        server.edit_policy("salary::INTEGER", "wage::INTEGER")
        service.await_line("That part grants nothing")
        wait_until(lambda: not faults(server))
        tables = connect_once_ready(server, "north").execute("SHOW TABLES").fetchall()
        assert tables == [("buyers",), ("orders",)]


def test_an_unknown_field_of_a_view_is_refused(server, monkeypatch):
    owner = Owner(Path(server.owner))
    prepared = owner.prepare()
    values = policy_json.of_policy(prepared.resolved)
    values["roles"]["north"]["views"]["customers"]["noise"] = 1
    monkeypatch.setattr(policy_json, "of_policy", lambda _: values)
    with pytest.raises(DucksealError, match='uses "noise", which this server does not know'):
        unlocking.unlock_with(owner, prepared, server.address, server.trust)

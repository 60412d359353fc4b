"""Views and approved queries with PostgreSQL's meaning, and with the types that only a server has."""

from decimal import Decimal

import psycopg
import pytest

from tests.harness.commands import ok
from tests.harness.queries import one
from tests.harness.views import deploy_with, faults, owner_with, release, store_dataset

ROLES = """
[roles.a.views]
shares = '''SELECT id / 8.0 AS share, id / 10 * 10 AS Band, jsonb_build_object('id', id) AS doc,
  region::char(6) AS code, ARRAY[id / 4.0] AS parts, to_char(id, 'FM000') AS label FROM customers'''
same = "SELECT pseudonym(id) AS plain, pseudonym(id / 1.0) AS computed FROM customers"
broken = "SELECT salary::numeric / 2 AS half FROM customers"

[roles.a.queries]
mean.sql = "SELECT round(avg(amount), $places) AS mean, jsonb_agg(DISTINCT region) AS regions FROM orders"
mean.parameters.places = { type = "INTEGER", min = 0 }
exact.sql = "SELECT $text::numeric AS number"
exact.parameters.text = { type = "VARCHAR" }
broken.sql = "SELECT salary::jsonb AS doc FROM customers"
"""


@pytest.fixture
def server():
    store_dataset()
    with deploy_with(ROLES).running() as running:
        release(running)
        yield running


def test_a_view_keeps_and_compares_the_servers_own_types(server):
    role = server.connect("a")
    assert role.execute("FROM shares WHERE share = 2.125").fetchall() == [
        (Decimal("2.125"), 10, {"id": 17}, "south ", [Decimal("4.25")], "017")
    ]
    assert one(role, """SELECT count(*) FROM shares WHERE share > 9 AND code = 'north' AND doc > '{"id": 80}'""") == 9
    assert [row[0] for row in role.execute("SELECT share * 8 FROM shares")] == list(range(100))
    listed = "SELECT attname, atttypid::regtype::text FROM pg_attribute WHERE attrelid = 'shares'::regclass"
    assert role.execute(f"{listed} AND attnum > 0 ORDER BY attnum LIMIT 5").fetchall() == [
        *(("share", "numeric"), ("Band", "bigint"), ("doc", "jsonb"), ("code", "character"), ("parts", "numeric[]"))
    ]
    role.execute("SET duckseal_shard = 'shares 1/2'")
    assert one(role, "SELECT min(share) FROM shares") == Decimal("6.25")
    assert one(server.connect("a"), "SELECT count(*) FROM same WHERE plain = computed") == 100


def test_a_result_has_the_places_that_its_arguments_give_it(server):
    role = server.connect("a")
    assert role.execute("FROM mean(3)").fetchall() == [(Decimal("38.053"), ["north", "south"])]
    assert str(one(role, "SELECT mean FROM mean(1.0)")) == "38.1"
    assert str(one(role, "FROM exact('1234.5678')")) == "1234.5678"
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        role.execute("FROM mean(1.5)")


def test_only_the_owner_gets_the_value_that_an_error_quotes(server):
    assert "secret-" in faults(server)["a", "broken"]
    for source, state in (("broken", "55000"), ("broken()", "38000")):
        with pytest.raises(psycopg.Error) as failure:
            server.connect("a").execute(f"FROM {source}")
        assert (failure.value.sqlstate, "secret" in str(failure.value)) == (state, False)


def test_check_shows_postgresqls_names_for_them():
    store_dataset()
    owner_with(ROLES)
    shown = " ".join(ok("owner", "check").split())
    assert "share NUMERIC, Band BIGINT, doc JSONB, code BPCHAR, parts NUMERIC[], label VARCHAR" in shown

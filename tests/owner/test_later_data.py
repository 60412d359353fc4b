"""What a policy grants of tables, columns and types that arrive after it was written."""

import datetime
import json
import re
import tomllib
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest

from duckseal.base.errors import DucksealError
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from duckseal.owner import preparing
from duckseal.owner.folder import Owner
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at
from tests.harness.datasets import store
from tests.harness.views import deploy_with, owner_with, store_dataset, unlock

POLICY = Path("owner/policy.toml")


@pytest.fixture(autouse=True)
def dataset():
    store_dataset()


def edit(old, new):
    assert old in POLICY.read_text()
    POLICY.write_text(POLICY.read_text().replace(old, new))


def granted(role="a"):
    return Owner(Path("owner")).prepare().resolved.roles[role]


def columns(view="v"):
    return [name for name, _ in granted().views[view].columns]


def views(**sql):
    return "[roles.a.views]\n" + "".join(f'{name} = "{text}"\n' for name, text in sql.items())


def add_ssn():
    store(pa.table({"id": [100], "ssn": ["late-ssn"]}), table="customers", append=True, column_keys={"pii": "ssn"})


@pytest.mark.parametrize("name", ["customers", "masked"])
def test_the_first_policy_grants_no_later_table_and_none_that_a_view_masks(name):
    ok("owner", "init", "--dataset", at("set"))
    assert tomllib.loads(POLICY.read_text())["roles"]["analyst"]["tables"] == ["customers", "orders"]
    store(pa.table({"n": [1]}), table="later")
    assert granted("analyst").tables == ["customers", "orders"]
    POLICY.write_text(f'{POLICY.read_text()}[roles.analyst.views]\n{name} = "SELECT id FROM customers"')
    assert granted("analyst").tables == ["orders"]


def test_a_first_policy_without_a_dataset_grants_nothing():
    ok("owner", "init", "--dataset", "nowhere")
    assert tomllib.loads(POLICY.read_text())["roles"]["analyst"]["tables"] == []


@pytest.mark.parametrize(
    ("tables", "added", "expected"),
    [
        ('"*"', 'views.v = "SELECT id FROM CUSTOMERS"', ["orders"]),
        ('"*"', 'queries.q.sql = "SELECT 1 AS n WHERE EXISTS (FROM orders)"', ["customers"]),
        ('"*", "orders"', 'views.v = "SELECT id FROM orders, customers"', ["orders"]),
        # The service goes on with a policy whose SQL has a mistake.
        ('"*"', 'views.v = "WITH c AS (FROM customers) SELECT wage FROM c"', ["orders"]),
        ('"*"', 'views.v = "SELECT id FROM custmers"', []),
        ('"*"', 'views.v = "SELECT id FORM customers c"', []),
    ],
)
def test_a_star_leaves_out_the_tables_beneath_views_and_queries(tables, added, expected):
    policy = Policy.load(owner_with(f"[roles.a]\ntables = [{tables}]\n{added}").folder)
    latest = catalog.load(policy.dataset, KeyRing(policy.keys))[0]
    resolved = preparing.resolve(policy, latest, Mistakes(Path("owner/policy.toml")))
    assert resolved.roles["a"].tables == expected


WILDCARDS = {
    "star": "SELECT * EXCLUDE (email) FROM customers",
    "qualified": "SELECT c.* FROM duckseal.public.customers c",
    "matching": "SELECT COLUMNS('^(id|s)') FROM customers",
    "packed": "SELECT concat(*COLUMNS(*)) AS text FROM customers",
    "whole": "SELECT c FROM customers c",
    "printed": "SELECT to_json(c)::VARCHAR AS text FROM customers c",
    "melted": "UNPIVOT (SELECT * EXCLUDE (id) FROM customers) ON COLUMNS(*)",
    "namesake": "SELECT *, 1 AS ssn FROM customers",
    "struct": "SELECT home, contacts FROM homes",
    "struct_text": "SELECT home::VARCHAR AS a, contacts::VARCHAR AS b FROM homes",
    "fields": "SELECT home.* FROM homes",
}


def test_no_wildcard_takes_a_keyed_column_or_field_that_arrives_later():
    first = {"home": [{"city": "Bonn"}], "contacts": [[{"mail": "a@example.test"}]]}
    store(pa.table(first), table="homes", column_keys={"pii": "contacts"})
    with deploy_with(views(**WILDCARDS)).running() as server:
        unlock(server)
        role = server.connect("a")

        def rows():
            return {name: set(role.execute(f'SELECT r::VARCHAR FROM "{name}" r')) for name in WILDCARDS}

        before = rows()
        add_ssn()
        later = {"home": [{"city": "Kiel", "pin": "late-pin"}], "contacts": [[{"mail": "b", "phone": "late-phone"}]]}
        store(pa.table(later), table="homes", append=True, column_keys={"finance": "home.pin"})
        unlock(server)
        after = rows()
    assert all(before[name] <= after[name] for name in WILDCARDS)
    assert ("late-" in str(after), "Kiel" in str(after["struct"]), "100" in str(after["whole"])) == (False, True, True)
    assert "until it names them: customers.ssn" in ok("owner", "check")


def test_only_naming_a_later_keyed_column_takes_it():
    owner_with(views(v="SELECT * EXCLUDE (email) FROM customers c WHERE id > 0", plain="SELECT id FROM customers"))
    ok("owner", "check")
    add_ssn()
    store(pa.table({"customer": [1], "note": ["x"]}), table="orders", append=True)
    assert (columns(), granted().views["plain"].shown) == (["id", "region", "salary"], {})
    edit("id > 0", "id IN (SELECT ssn FROM (SELECT 1 AS ssn))")
    assert columns() == ["id", "region", "salary"]
    edit("\nv =", "\nrenamed =")
    assert columns("renamed") == ["id", "region", "salary"]
    edit("* EXCLUDE (email)", "id, ssn")
    assert columns("renamed") == ["id", "ssn"]


def test_a_wildcard_takes_a_later_column_without_a_key_until_it_gets_one():
    owner_with(views(v="FROM orders", named="SELECT amount FROM orders")).prepare()
    store(pa.table({"customer": [1], "note": ["x"]}), table="orders", append=True)
    assert columns()[-1] == "note"
    ok("rekey", at("set"), "--keys", "keys.toml", "orders", "--column-key", "pii=amount")
    with pytest.raises(DucksealError, match=r"v: it takes columns without naming them.*orders\.amount"):
        granted()
    edit('"FROM orders"', '"SELECT * EXCLUDE (amount) FROM orders"')
    assert (columns(), columns("named")) == (["customer", "region", "day"], ["amount"])


def test_a_lost_memory_approves_no_column():
    owner = owner_with(views(v="FROM customers"))
    empty_server = SimpleNamespace(policy=0, policy_hash="")
    owner.state.before_unlock(owner.prepare(), "instance", "127.0.0.1:1", empty_server, is_leased=False)
    Path("owner/columns.json").unlink()
    with pytest.raises(DucksealError, match="List the columns"):
        granted()


def test_pseudonyms_outlast_each_widening():
    first = {
        "id": [1, 2],
        "single": pa.array([0.1, 123456792.0], pa.float32()),
        "whole": pa.array([5, 7], pa.int32()),
        "tiny": pa.array([Decimal("0.00001"), Decimal("0.5")], pa.decimal128(5, 5)),
        "day": [datetime.date(2026, 1, 1), None],
        "inner": [{"n": 10**16}, {"n": 3}],
    }
    store(pa.table(first))
    direct = ", ".join(f"pseudonym({name}) AS {name}" for name in ("single", "whole", "tiny", "day"))
    sql = f"""SELECT id, {direct}, list_transform([n], lambda x: pseudonym(x)) AS n, pseudonym('c' || id) AS c \
        FROM (SELECT *, t.inner.n FROM t) GROUP BY id, {direct.replace(" AS ", " /*").replace(",", "*/,")}*/, n"""
    owner_with(views(v=sql))

    def rows():
        return json.loads(ok("owner", "preview", "--role", "a", "--json", "-c", "FROM v"))

    granted()
    store(pa.table({"id": [3], "whole": [10**16]}), append=True)
    before = rows()
    wide = {name: [0.123456789012] for name in ("single", "whole", "tiny")}
    store(pa.table({"id": [4], **wide, "day": [datetime.datetime(2026, 1, 1, 12)], "inner": [{"n": 0.5}]}), append=True)
    *after, added = rows()
    assert (after, added["single"]) == (before, added["whole"])

    store(pa.table({"id": [4.5]}), append=True)
    with pytest.raises(DucksealError, match=r"would change\. t\.id was BIGINT and is DOUBLE") as refusal:
        granted()
    (advised,) = re.findall("CASE .* END", str(refusal.value))
    edit("'c' || id", f"'c' || {advised}")
    pseudonyms = [row["c"] for row in rows()]
    assert (pseudonyms[:3], len(set(pseudonyms))) == ([row["c"] for row in before], 5)


@pytest.mark.parametrize(
    ("tables", "granting"),
    [
        ('["*"]', '["*", "customers"]'),
        ('["*"]', '["*"]\nunhide = ["customers"]'),
        ('["customers", "orders"]\nhide_beneath_views = true', '["customers", "orders"]\nunhide = ["customers"]'),
    ],
)
def test_taking_a_view_away_grants_no_table(tables, granting):
    view = 'views.v = "SELECT id FROM customers"'
    owner_with(f"[roles.a]\ntables = {tables}\n{view}")
    assert granted().tables == ["orders"]
    for old, new in ((view, 'views.v = "SELECT 1 AS n"'), ('views.v = "SELECT 1 AS n"', ""), ("roles.a", "roles.b")):
        edit(old, new)
        assert 'unhide = ["customers"]' in (told := ok("owner", "check")) and "  table customers" not in told
    edit(tables.partition("\n")[0], granting)
    assert granted("b").tables == ["customers", "orders"]


def test_unhide_cannot_wait_beside_a_view_and_a_typing_error_hides_nothing_for_good():
    owner_with('[roles.a]\ntables = ["*"]\nunhide = ["customers"]\nviews.v = "SELECT id FORM customers c"')
    assert "syntax error" in refused("owner", "check")
    edit("FORM", "FROM")
    assert "still hides" in refused("owner", "check")
    edit('unhide = ["customers"]', "")
    assert granted().tables == ["orders"]


def test_a_new_name_for_a_view_its_kind_or_its_role_takes_no_later_column():
    owner_with(views(star="SELECT * FROM customers")).prepare()
    add_ssn()
    edit(
        '[roles.a.views]\nstar = "SELECT * FROM customers"',
        '[roles.b.queries]\nStar.sql = "from customers WHERE id > 0"',
    )
    assert [name for name, _ in granted("b").queries["Star"].columns] == ["id", "region", "email", "salary"]


def test_a_server_keeps_columns_in_their_first_order():
    first = {"id": [1], "name": ["ann"], "home": [{"city": "Bonn", "pin": "7"}]}
    store(pa.table(first))
    owner_with(views(v="SELECT t::VARCHAR AS text FROM t"))
    before = ok("owner", "preview", "--role", "a", "-c", "FROM v")
    store(pa.table({"home": [{"pin": "7", "city": "Bonn"}], "name": ["ann"], "id": [1]}), overwrite=True)
    assert ok("owner", "preview", "--role", "a", "-c", "FROM v") == before

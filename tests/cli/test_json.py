"""`--json`: the fields that programs rely on."""

import json
from pathlib import Path

import pytest

from duckseal.cli import main
from tests.harness.master_keys import KEYS
from tests.harness.owner_service import Service
from tests.harness.views import owner_with, store_dataset
from tests.harness.waiting import wait_until

POLICY = """
[roles.north]
tables = ["customers"]
[roles.partner.views]
people = "SELECT pseudonym(email) AS email FROM customers"
[roles.partner.queries.total]
sql = "SELECT count(*) AS n FROM orders WHERE year(day) = $year"
parameters = { year = { type = "INTEGER", min = 2025 } }
max_calls = 3
"""


@pytest.fixture
def as_json(capsys):
    def run(*arguments):
        """Returns the document and the warnings, once the text has had the same exit status."""
        status = main(list(arguments))
        capsys.readouterr()
        assert main([*arguments, "--json"]) == status
        output = capsys.readouterr()
        document = json.loads(output.out)
        assert (document.pop("version"), document.get("ok", not status)) == (1, not status)
        assert not any(key.hex() in output.out for key in KEYS.values())
        return document, output.err

    return run


def test_check_says_what_each_role_gets(as_json):
    store_dataset()
    owner_with(POLICY).add_user("ana", "north")
    document, warnings = as_json("owner", "check")
    assert "needs `duckseal owner serve`" in warnings
    north, partner = document.pop("roles")
    lists = {name: [] for name in ("mistakes", "agreements", "staff")}
    assert document == {"ok": True, "dataset_revision": 2, "needs_service": True, **lists}
    columns = [{"name": "id", "type": "BIGINT"}, {"name": "region", "type": "VARCHAR"}]
    table = {"name": "customers", "columns": columns, "hidden_columns": ["email", "salary"]}
    table |= {"description": None, "column_descriptions": {}}
    assert north == {
        "name": "north",
        "users": ["ana"],
        "tables": [table],
        "hidden_tables": [],
        "views": [],
        "queries": [],
    }
    assert partner["views"] == [
        {
            "name": "people",
            "columns": [{"name": "email", "type": "VARCHAR"}],
            "tables": ["customers"],
            "column_keys": ["pii"],
            "later_columns": [],
            "description": None,
            "min_group": None,
            "unit": None,
        }
    ]
    [query] = partner["queries"]
    of_tables = {"columns": [], "min_rows": None}
    assert query["parameters"] == [
        {"name": "year", "type": "INTEGER", "choices": [], "min": "2025", "max": None, **of_tables}
    ]
    assert query["max_calls"] == 3


@pytest.mark.parametrize(
    "slips",
    [
        {'["customers"]': '["custmers"]', "(email)": "(emial)"},
        {"max_calls = 3": "max_calls = three"},
        {"max_calls = 3": "max_call = 3"},
    ],
)
def test_check_gives_each_mistake_its_line(as_json, slips):
    store_dataset()
    owner_with(POLICY)
    path = Path("owner/policy.toml")
    for right, wrong in slips.items():
        path.write_text(path.read_text().replace(right, wrong))
    lines = enumerate(path.read_text().splitlines(), 1)
    expected = [number for number, line in lines if line[:1] != "#" and any(slip in line for slip in slips.values())]
    document, errors = as_json("owner", "check")
    assert [mistake["line"] for mistake in document["mistakes"]] == expected
    assert all(mistake["message"] in errors for mistake in document["mistakes"])
    assert (document["ok"], document["roles"]) == (False, None)


def test_status_follows_an_instance_and_an_alarm(as_json, fresh):
    def status(*options):
        return as_json("owner", "status", *options)[0]

    assert status() == {"ok": True, "service": None, "lock_in_force": False, "instances": [], "calls": []}
    with Service(fresh) as service:
        service.await_line("unlocked")
        [instance] = status()["instances"]
        assert instance.pop("instance").startswith(fresh.log.split("as instance ")[1][:16])
        assert instance.pop("first_unlocked") < instance.pop("lease_ends")
        assert 0 < instance.pop("lease_seconds_left") <= 300
        assert instance == {
            "address": fresh.address,
            "leased": True,
            "state": "ready",
            "problem": None,
            "dataset_revision": 2,
            "policy_revision": 1,
            "connections": 0,
            "lease_statements_left": 100000,
            **{name: [] for name in ("queries", "resident_tables", "views", "faults", "agreements")},
            "party": None,
        }
        fresh.edit_policy('["people"]', '["people", "nothing"]')
        wait_until(lambda: main(["owner", "status"]))
        [alarm] = status()["service"]["alarms"]
        assert ("nothing" in alarm["problem"], alarm["until"]) == (True, None)
    fresh.stop()
    [instance] = status()["instances"]
    assert (instance["state"], instance["dataset_revision"]) == ("no_answer", 2)
    assert main(["owner", "forget", instance["instance"]]) == 0
    assert (status()["instances"], status("--all")["instances"][0]["state"]) == ([], "no_keys")


def test_inspect_leaves_out_what_needs_the_key(as_json):
    store_dataset()
    assert list(as_json("inspect", "set")[0]["dataset"]) == ["path", "catalog_key", "digest"]
    document, _ = as_json("inspect", "set", "--keys", "keys.toml", "--verify")
    assert list(document["dataset"])[3:] == ["revision", "tables", "stray_files"]
    assert {"name": "email", "key": "pii", "locked": False} in document["files"][0]["columns"]
    assert all(file["verified"] for file in document["files"])

"""What one party holds reaches the others, and the recipients, only through the agreed results."""

import dataclasses
import itertools
import json
import random
import re
import shutil
from pathlib import Path

import psycopg
import pyarrow as pa
import pytest

from duckseal.attest import endpoint
from duckseal.base.errors import DucksealError
from duckseal.client import analyst
from duckseal.owner import protocol
from duckseal.owner.folder import Owner
from tests.harness.clean_room import OVERLAP, REVENUE, Room, orders, readers
from tests.harness.commands import ok, refused
from tests.harness.noninterference import ABOUT_THE_CATALOG, answer
from tests.harness.options import seeds
from tests.harness.owner_service import Service
from tests.harness.waiting import wait_until

SQL = f"""
[queries.failing]
sql = "SELECT sum(campaign::INTEGER) AS n FROM press.readers, shop.orders"

[queries.among]
sql = "SELECT count(*) AS n FROM mine JOIN press.readers USING (email) WHERE campaign <> $but"
parameters.mine = {{ type = "TABLE", columns = {{ email = "VARCHAR" }}, min_rows = 10 }}
parameters.but = {{ type = "VARCHAR" }}
{OVERLAP}broken = "SELECT campaign::INTEGER AS n FROM press.readers"
"""
OF_RECIPIENT = [
    "CREATE TEMP TABLE own AS SELECT 'person' || range || '@example.test' AS email FROM range(60, 80)",
    *(
        f"{how} {query}"
        for how in ("", "EXPLAIN", "EXPLAIN (ANALYZE, FORMAT json)")
        for query in (
            "FROM revenue(least := 0)",
            "FROM revenue(least := 70)",
            "FROM overlap",
            "FROM among(mine := 'own', but := 'recipients-secret')",
            "FROM failing()",
            "FROM broken",
            "FROM press.readers",
            "SELECT stats(people) FROM overlap",
        )
    ),
]
ABOUT_THE_SERVER = [
    *ABOUT_THE_CATALOG,
    "SELECT usename, query FROM pg_stat_activity ORDER BY ALL",
    "SELECT rolname FROM pg_roles ORDER BY ALL",
    "SELECT name, setting FROM pg_settings ORDER BY ALL",
    "FROM read_parquet('duckseal://**')",
]
# docs/threat-model.md lists these, as timings or as an instance's own names.
NOT_PROMISED = {"instance", "host_time", "seconds", "seconds_left", "audit_hash", "challenge", "record_digest"}


def press_rows(seed, world):
    """Those that count towards a result depend on the seed alone."""
    chance, shared = random.Random(f"{seed} {world}"), readers(range(50, 100)).to_pylist()
    for row in shared:
        row["note"] = f"press-secret-{chance.random()}"
        if row["campaign"] == "tiny":
            row["campaign"] = f"press-secret-{chance.randrange(3)}"
    others = [
        {"email": f"press-secret-{n}@example.test", "campaign": chance.choice(["spring", f"press-secret-{n}"])}
        for n in range(chance.randrange(1, (50, 200_000)[seed % 2]))
    ]
    rows = shared + others
    chance.shuffle(rows)
    return pa.Table.from_pylist(rows, readers().schema), chance


def without_timings(value):
    if isinstance(value, dict):
        return {name: without_timings(each) for name, each in value.items() if name not in NOT_PROMISED}
    return list(map(without_timings, value)) if isinstance(value, list | tuple) else value


def all_that_others_can_fetch(room, file):
    shop, found = room["shop"], {}
    room.unlock()
    press_user = room["press"].connect("own")
    press_user.execute(f"SELECT count(*), 'press-secret-{random.random()}' FROM readers")
    recipient = room.once_served(file)
    found["recipient"] = {query: answer(recipient, query) for query in (*OF_RECIPIENT, *ABOUT_THE_SERVER)}
    shop_user = shop.connect("own")
    found["user"] = {query: answer(shop_user, query) for query in ("FROM readers", *ABOUT_THE_SERVER)}
    found["log"] = without_timings(shop.records())
    with protocol.call(endpoint.look_at(room.address), shop.owner) as line:
        found["status"] = without_timings(dataclasses.asdict(line.status()))
        found["logs"] = len(line.list_logs().log_files)
    room.stop()
    found["host"] = sorted(set(re.sub(r"\b[0-9a-f]{16,}\b|\S*\d\d:\d\d:\d\d\S*", "", room.log).splitlines()))
    return found


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.only_in("slow", seed=1)
def test_two_versions_of_a_partys_data_with_the_same_results_look_the_same_to_everyone_else(tmp_path, seed):
    room, worlds = Room(tmp_path, settings='spill_limit = "1G"\nthreads = 1'), []
    file, press = room.draft(SQL), room["press"]
    for party in room.parties.values():
        party.approve(file)
    for world in (0, 1):
        rows, chance = press_rows(seed, world)
        cuts = [0, *sorted(chance.sample(range(1, len(rows)), 1 + 2 * world)), len(rows)]
        for start, end in itertools.pairwise(cuts):
            press.store("readers", rows[start:end], overwrite=start == 0, append=start > 0)
        press.store(f"other{world}", orders())
        shutil.rmtree(room.home / "audit", ignore_errors=True)
        with room.running():
            worlds.append(all_that_others_can_fetch(room, file))
    for reader, first in worlds[0].items():
        assert worlds[1][reader] == first, reader
    assert str(REVENUE) in worlds[0]["recipient"][" FROM revenue(least := 0)"]
    assert "(20,)" in worlds[0]["recipient"][" FROM among(mine := 'own', but := 'recipients-secret')"]
    assert "press-secret" not in repr(worlds)
    assert "recipients-secret" not in repr([each["log"] for each in worlds])


def test_each_partys_log_has_who_called_what_and_its_own_columns_and_no_value(tmp_path):
    with Room(tmp_path).running() as room:
        recipient = room.once_served(room.agree(SQL))
        recipient.execute("FROM revenue(least := 4711)")
        recipient.execute("SELECT people + %s FROM overlap", [4711])
        for query in ("FROM failing()", "FROM broken"):
            with pytest.raises(psycopg.Error, match="Nobody is told why"):
                recipient.execute(query)
        for name, beneath in (("shop", {"orders": ["amount", "email"]}), ("press", {"readers": ["campaign", "email"]})):
            records = room[name].records("--user", "rita")
            assert next(each for each in records if each.get("query") == "revenue")["beneath"] == beneath
            fields = {"instance", "number", "host_time", "event", "user", "role", "query", "reads", "beneath"}
            assert {field for record in records for field in record} == fields
        events = [each["event"] for each in room["shop"].records("--column", "orders.email")]
        assert events == ["call", "query"]
        assert room["shop"].records("--column", "readers.email") == []
        assert "Name your folder" in room["shop"].command("log", room.home / "audit", command=refused)
        assert "No record opens" in room["shop"].command("log", room.home / "audit/press", command=refused)


def test_no_party_poses_as_the_server_to_anothers_users_or_acts_for_it(tmp_path):
    with Room(tmp_path).running() as room, Service(room["shop"]), Service(room["press"]):
        shop, press = room["shop"], room["press"]
        strings = {}
        for party in (shop, press):
            lasting = wait_until(party.access("own").lasting_in_clean_room)
            wait_until(lambda party=party: Owner(party.owner).health(room.address, room.trust).state == "ready")
            assert lasting.host == f"{party.name}.duckseal.invalid"
            psycopg.connect(lasting.conninfo()).close()
            strings[party.name] = lasting
        assert "lasting: " in ok("attest", room.address, "--identity", shop.owner / "users/own", *room.options)
        with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
            psycopg.connect(dataclasses.replace(strings["shop"], host=strings["press"].host).conninfo())
        assert not endpoint.look_at(room.address).is_certified

        # The shop's user is in the press's policy, and so is still only the shop's.
        certificate = ok("identity", "show", shop.owner / "users/own").strip()
        with (press.owner / "policy.toml").open("a") as policy:
            policy.write(f'\n[users.lured]\nrole = "analyst"\ncertificate = "{certificate}"\n')
        press.command("unlock")
        assert shop.connect("own").execute("SHOW TABLES").fetchall() == [("orders",)]
        assert set(Owner(shop.owner).status(endpoint.look_at(room.address).instance).users.values()) == {"own"}

        Owner.create(Path("stranger"), shop.dataset, shop.folder / "keys.toml")
        with pytest.raises(protocol.Refused), protocol.call(endpoint.look_at(room.address), Path("stranger")) as line:
            line.status()


def test_a_party_that_an_agreement_names_has_to_be_the_measured_one(tmp_path):
    with Room(tmp_path).running() as room:
        file = room.draft()
        file.write_text(file.read_text().replace(Owner(room["press"].owner).certificate, "12" * 32))
        room["shop"].approve(file)
        refusal = room["shop"].command("unlock", room.address, *room.options, command=refused)
        assert re.search("is not approved.*press", refusal), refusal
        with pytest.raises(DucksealError, match="no agreement with that id"):
            analyst.connect(room.address, room.recipient, room.trust, re.search(r"deal_\w+", refusal)[0])
        assert json.loads(room["press"].command("status", "--json"))["instances"] == []

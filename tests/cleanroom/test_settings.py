"""The files that describe a clean room: the deployment's settings, and an agreement."""

import codecs
import re
from pathlib import Path

import pytest

from duckseal.base.errors import DucksealError
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.plan import settings
from duckseal.owner import approving
from duckseal.owner.folder import Owner
from duckseal.owner.policy.agreement_file import Agreement
from tests.harness.clean_room import OVERLAP, Room
from tests.harness.commands import ok, refused
from tests.harness.options import RUNTIME


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return Room(tmp_path_factory.mktemp("room"))


def test_init_writes_the_parties(room):
    parties = [word for name in ("shop", "press") for word in ("--party", name, room[name].owner / "owner.crt", name)]
    ok("init", *parties)
    assert [(each.name, each.data) for each in settings.load(Path("duckseal.toml")).parties] == [
        (name, Path(name).absolute()) for name in ("press", "shop")
    ]
    assert re.search(f"shop +{Owner(room['shop'].owner).certificate}", ok("plan"))
    assert "2 to 8 times" in refused("init", "--settings", "other.toml", *parties[:4])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("press/owner", "shop/owner", "another party has the same certificate"),
        ("press/set", "shop/set", "another party's"),
        ("parties.press", "parties.Press", "cannot name a party"),
        ("parties.press", "parties.public", "cannot name a party"),
        ("memory =", 'data = "x"\nmemory =', "each party has its own data"),
        ("memory =", 'kind = "shell"\nmemory =', "Only a server has this setting"),
    ],
)
def test_parties_that_could_be_confused_are_refused(room, old, new, problem):
    (changed := room.folder / "changed.toml").write_text((room.folder / "duckseal.toml").read_text().replace(old, new))
    with pytest.raises(DucksealError, match=problem):
        settings.load(changed)


@pytest.mark.gramine
@pytest.mark.only_in("slow")
def test_each_party_repeats_the_measurement_and_it_covers_the_other_parties(tmp_path):
    room = Room(tmp_path, RUNTIME, is_measured=True)
    lock = Path("deployment/duckseal.lock")
    expect = ["expect", "--lock", lock, "--binaries", "deployment/runtime"]
    assert f"Expecting MRENCLAVE {BuildRecord.load(lock).measurement}" in room["press"].command(*expect)

    Owner.create(Path("third"), room["shop"].dataset, Path("shop/keys.toml"))
    assert "another owner" in refused("owner", *expect, "--folder", "third")
    lock.write_text(lock.read_text().replace("parties.shop", "parties.shoq"))
    assert "but the lock file claims" in room["press"].command(*expect, command=refused)


def examined(room, old, new):
    file = room.draft()
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))
    return approving.examine(Owner(room["shop"].owner), file)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("shop.orders o", "orders o", "no party has offered. It can read: press.readers, shop.orders"),
        ("shop.orders o", "bank.orders o", "no party has offered"),
        ("shop.orders o", "read_parquet('x') o", r"read_parquet\(\) is not allowed"),
        ("shop.orders o", "duckdb_views, shop.orders o", "DuckDB's own views"),
        ("sum(o.amount)", "count(o.card)", "card"),
        ("count(*) AS people", "first(amount) AS people", "takes rows as they are stored"),
        ("count(*) AS people", "count(*) AS \\u202epeople", "invisible character U\\+202E"),
        ("count(*) AS people", "count(*) AS people, now()", "would keep the time"),
        ('amount = "INTEGER"', 'amount = "BIGINT"', "as BIGINT, and yours is INTEGER"),
        ('amount = "INTEGER"', 'amount = "INTEGER); DROP TABLE x; --"', "It takes a type"),
        ('amount = "INTEGER"', 'amount = "INTEGER"\ncrad = "VARCHAR"', 'Did you mean "card"'),
        ('amount = "INTEGER"', 'amount = "INTEGER"\n[parties.shop.tables.more]\nx = "INT"', "no view or query reads"),
        ("[parties.shop]", "[parties.shop]\nrevision = 1", "with --pin"),
        ("min_group = 20", "min_groups = 20", 'Did you mean "min_group"'),
        ("min_group = 20", "", "min_group is missing"),
        ("expires = 2099-01-01", "", "expires is missing"),
        ('name = "deal"', 'name = "Our Deal"', "small letter"),
        ('rita = "', 'rita = "0', "64 hex digits"),
        ("rita =", '"rita\\u001b[2J" =', "cannot name a recipient"),
        ('name = "deal"', 'version = 2\nname = "deal"', "Upgrade duckseal"),
        ('name = "deal"', f'#{"x" * 300_000}\nname = "deal"', "at most 256 KiB"),
    ],
    ids=lambda value: value[:30],
)
def test_an_agreement_with_a_mistake_is_refused_with_its_cause(room, old, new, problem):
    with pytest.raises(DucksealError, match=problem):
        examined(room, old, new)


def test_a_file_as_editors_save_it_means_the_same_and_is_another_agreement(room):
    file, found = room.draft(), {}
    text = file.read_text()
    for content in (
        text.encode(),
        codecs.BOM_UTF8 + text.encode(),
        text.replace("\n", "\r\n").encode(),
        text.encode("utf-16"),
    ):
        file.write_bytes(content)
        found[Agreement.load(file).id] = approving.examine(Owner(room["shop"].owner), file).approval.sql
    assert len(found) == 4
    assert all(sql == next(iter(found.values())) for sql in found.values())


def test_an_offer_replaces_only_ones_own_part(room):
    file = room.draft(f"# Agreed on the phone.\n{OVERLAP}", pinned=("press",))
    before = Agreement.load(file).parties["press"]
    room["shop"].command("offer", file, "--as", "shop", "--columns", "orders.card")
    assert Agreement.load(file).parties["shop"].tables == {"orders": {"card": "VARCHAR"}}
    assert Agreement.load(file).parties["press"] == before
    assert "Agreed on the phone" in file.read_text()
    for arguments, problem in (
        ((file, "--as", "press"), "another certificate than yours|you are"),
        ((file, "--as", "store2"), 'you are "shop"'),
        ((room["shop"].owner / "policy.toml", "--as", "shop"), "is not an agreement|format version"),
        ((room["shop"].folder / "keys.toml", "--as", "shop"), "is not an agreement"),
    ):
        refusal = room["shop"].command("offer", *arguments, "--columns", "orders.card", command=refused)
        assert re.search(problem, refusal)

"""An agreement is in force while every party approves it, and no longer."""

import hashlib
import json
import re
import shutil
import time
from pathlib import Path

import psycopg
import pytest

import duckseal
from duckseal.base.errors import DucksealError
from duckseal.owner import policy_json, unlocking
from duckseal.owner.folder import Owner
from duckseal.owner.policy.agreement_file import Agreement
from duckseal.owner.policy.expiries import now
from tests.harness.clean_room import OVERLAP, REVENUE, Room, orders, readers
from tests.harness.commands import ok, refused
from tests.harness.owner_service import Service, is_cut_off, set_lease
from tests.harness.views import faults, health
from tests.harness.waiting import wait_until

CALL = "FROM revenue(least := 0)"


@pytest.fixture
def room(tmp_path):
    with Room(tmp_path).running() as running:
        yield running


def own_rows(party):
    """As the party's own user gets them, without any step of that party's."""

    def attempt():
        try:
            with party.connect("own") as connection:
                (table,) = connection.execute("SHOW TABLES").fetchone()
                return connection.execute(f"SELECT count(*) FROM {table}").fetchone()
        except (DucksealError, psycopg.OperationalError):
            return None

    return wait_until(attempt)[0]


def waiting_for(party):
    return {each.id: each.waiting_for for each in health(party).agreements}


@pytest.mark.only_in("slow", runtime="direct")
def test_each_party_unlocks_for_itself_and_a_lock_leaves_the_others_served(tmp_path, runtime):
    with Room(tmp_path, runtime).running() as room:
        shop, press = room["shop"], room["press"]
        shop.unlock()
        assert own_rows(shop) == 100
        with pytest.raises(DucksealError, match="locked"):
            press.connect("own")

        file = room.agree()
        recipient = room.once_served(file)
        assert recipient.execute(CALL).fetchall() == REVENUE
        assert recipient.execute("FROM overlap").fetchall() == [(50,)]
        for table in ("shop.orders", "orders", "press.readers"):
            with pytest.raises(psycopg.errors.Error, match="does not exist"):
                recipient.execute(f"FROM {table}")
        with pytest.raises(psycopg.errors.UndefinedTable):
            press.connect("own").execute("FROM orders")

        for locking, other in ((shop, press), (press, shop)):
            locking.lock()
            assert is_cut_off(recipient)
            assert own_rows(other) == 100
            with pytest.raises(DucksealError, match=f"waiting for {locking.name}"):
                room.as_recipient(file)
            with pytest.raises(DucksealError, match="locked"):
                locking.connect("own")
            locking.unlock()
            recipient = room.once_served(file)
            assert recipient.execute(CALL).fetchall() == REVENUE
        assert {"lock", "resume"} <= {record["event"] for record in shop.records()}


def test_the_commands_lead_from_an_offer_to_a_result_and_to_its_end(room):
    shop, press = room["shop"], room["press"]
    recipient = ok("identity", "new", "rae").split()[-1]
    shutil.copy(shop.owner / "trust.toml", "rae")
    shop.command("offer", "deal.toml", "--as", "shop", "--columns", "orders.email,Orders.Amount", "--pin")
    press.command("offer", "deal.toml", "--as", "press", "--columns", "readers.email", "--columns", "readers.campaign")
    assert "no recipient" in shop.command("approve", "deal.toml", command=refused)
    file = Path("deal.toml")
    file.write_text(file.read_text().replace("[recipients]", f'[recipients]\nrae = "{recipient}"') + OVERLAP)

    shown = shop.command("approve", file, command=refused)
    for words in (
        r"orders.email +with the key pii +read",
        r"orders.amount +with the table's footer key",
        r"shop \(you\) +\w{64} +pinned at revision 1",
        r"press +\w{64} +NOT PINNED",
        f"rae +{recipient}",
        "20 or more different values of shop.orders.email",
        "NO min_group",
        "Nothing was approved",
    ):
        assert re.search(words, shown), shown
    assert "card" not in shown
    agreement = re.search(r"--yes (\w+)", shown)[1]
    assert "another file" in shop.command("approve", file, "--yes", "deal_" + "0" * 24, command=refused)
    assert agreement not in shop.command("check")

    shop.command("approve", file, "--yes", agreement)
    assert f"agreement {agreement}" in shop.command("check")
    room.unlock()
    assert re.search(f"{agreement} +waiting for press", press.command("status"))
    query = ["sql", "--server", room.address, "--identity", "rae", "--agreement", file]
    query += [*room.options, "-json", "-c", CALL]
    assert "waiting for press" in refused(*query)

    press.command("approve", file, "--yes", agreement)
    press.unlock()
    room.once_served(file, "rae")
    assert [tuple(row.values()) for row in json.loads(ok(*query))] == REVENUE
    (state,) = json.loads(shop.command("status", "--json"))["instances"][0]["agreements"]
    assert state == {"id": agreement, "waiting_for": [], "is_served": True}

    assert "1 server confirmed" in press.command("withdraw", "agreement", *room.options)
    assert "waiting for press" in refused(*query)
    press.unlock()
    assert "waiting for press" in refused(*query)
    press.command("approve", file, "--yes", agreement)
    press.unlock()
    assert room.once_served(file, "rae").execute(CALL).fetchall() == REVENUE


def test_one_changed_byte_grants_nothing(room):
    shop, press = room["shop"], room["press"]
    file = room.draft()
    original = file.read_bytes()
    shop.approve(file)
    shop.unlock()
    changes = [(b"min_group = 20", b"min_group = 10"), (b"2099", b"2098"), (b"rita =", b"rito ="), (b"\n\n", b"\n ")]
    for old, new in changes:
        (other := Path("other.toml")).write_bytes(original.replace(old, new, 1))
        assert sum(a != b for a, b in zip(original, other.read_bytes(), strict=True)) == 1
        press.approve(other)
        press.unlock()
        assert waiting_for(press)[Agreement.load(other).id] == ["shop"]
        for each, missing in ((file, "press"), (other, "shop")):
            with pytest.raises(DucksealError, match=f"waiting for {missing}"):
                room.as_recipient(each)

    press.approve(file)
    press.unlock()
    recipient = room.once_served(file)
    copy = shop.owner / "agreements" / f"{Agreement.load(file).id}.toml"
    copy.write_bytes(original.replace(b"min_group = 20", b"min_group = 10"))
    assert "has been changed" in shop.command("unlock", room.address, *room.options, command=refused)
    assert is_cut_off(recipient)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"min_group": 20', '"min_group": 2'), ('"rita"}', '"rita", "' + "0" * 64 + '": "mallory"}'), ("count(", "max(")],
)
def test_no_party_alone_changes_the_terms_behind_the_hash(room, monkeypatch, old, new):
    """Its own program claims the hash of the file, and sends something else."""
    file, honest = room.draft(), policy_json._terms_of
    for party in room.parties.values():
        party.approve(file)
    room["shop"].unlock()
    monkeypatch.setattr(policy_json, "_terms_of", lambda approval: honest(approval).replace(old, new))
    room["press"].unlock()
    assert list(waiting_for(room["shop"]).values()) == [["press"]]
    with pytest.raises(DucksealError, match="not in force"):
        room.as_recipient(file)


def test_only_a_named_certificate_gets_the_result(room):
    file = room.agree()
    room.once_served(file)
    for identity in (room.new_identity("stranger"), room["shop"].owner / "users/own"):
        with pytest.raises(DucksealError, match="no agreement with that id names your certificate"):
            room.as_recipient(file, identity)
    room["shop"].edit_policy("[roles.analyst]", f"[roles.{Agreement.load(file).id}]\n[roles.analyst]")
    assert "has the form of an agreement's id" in room["shop"].command("check", command=refused)


def test_a_withdrawal_and_a_lapsed_lease_end_it_and_leave_the_other_party_served(room):
    shop, press = room["shop"], room["press"]
    file = room.draft(OVERLAP.replace("min_group", "max_calls = 3\nmin_group"))
    set_lease(press, seconds=3)
    for party in (shop, press):
        party.approve(file)
    with pytest.raises(DucksealError, match="only `duckseal owner serve` can count"):
        shop.unlock()
    with Service(shop):
        with Service(press):
            recipient = room.once_served(file)
            assert recipient.execute(CALL).fetchall() == REVENUE
            own = press.connect("own")
            shop.command("withdraw", file)
            assert is_cut_off(recipient)
            assert not is_cut_off(own)
            shop.command("approve", file, "--yes", Agreement.load(file).id)
            recipient = room.once_served(file)
        wait_until(lambda: is_cut_off(recipient))
        assert own_rows(shop) == 100
        with Service(press):
            recipient = room.once_served(file)
            for _ in range(2):
                assert recipient.execute(CALL).fetchall() == REVENUE
            with pytest.raises(psycopg.Error, match=r"calls.*new agreement"):
                recipient.execute(CALL)


def test_it_ends_when_it_expires(room):
    end = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now() / 1000 + 8))
    file = room.agree(expires=end)
    recipient = room.once_served(file)
    wait_until(lambda: is_cut_off(recipient))
    assert time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1)) >= end
    room.unlock()
    with pytest.raises(DucksealError, match="may have expired"):
        room.as_recipient(file)
    assert "expired" in room["shop"].command("approve", file, command=refused)


def test_a_pin_keeps_later_rows_out_and_other_rows_cannot_take_its_number(room):
    shop, press = room["shop"], room["press"]
    pinned, loose = room.agree(pinned=("shop", "press")), room.agree(name="loose")
    shop.store("orders", orders(range(100, 110)), append=True)
    wider = orders(range(110, 120)).append_column("voucher", [["v"] * 10])
    shop.store("orders", wider, append=True, column_keys={"pii": "voucher"})
    shop.unlock()
    assert "cannot be checked here" in shop.command("approve", pinned, command=refused)
    assert room.once_served(pinned).execute(CALL).fetchall() == REVENUE
    assert room.once_served(pinned).execute("FROM overlap").fetchall() == [(50,)]
    wait_until(lambda: room.once_served(loose).execute("FROM overlap").fetchall() == [(70,)])

    duckseal.delete(press.dataset, "readers", where="email = 'person60@example.test'", keys=press.folder / "keys.toml")
    with pytest.raises(DucksealError, match="changed by more than appends"):
        press.unlock()
    with pytest.raises(DucksealError, match="waiting for press"):
        room.as_recipient(pinned)
    wait_until(lambda: room.once_served(loose).execute("FROM overlap").fetchall() == [(69,)])

    # A party writes its own catalog, and so can give any rows the pinned number.
    file = room.draft(pinned=("press",), name="forged")
    digest = Agreement.load(file).parties["press"].digests["readers"]
    file.write_text(file.read_text().replace(digest, hashlib.sha256(b"the rows of before").hexdigest()))
    assert "not the digest of your rows" in press.command("approve", file, command=refused)
    for party in (shop, press):
        party.approve(file)
        unlocking.unlock(Owner(party.owner), room.address, room.trust)
    recipient = room.once_served(file)
    with pytest.raises(psycopg.Error, match=r"press\.readers.*pin"):
        recipient.execute(CALL)
    with pytest.raises(psycopg.Error):
        recipient.execute("FROM overlap")


def test_a_column_that_gets_a_key_or_anothers_name_pauses_it(room):
    shop, keys = room["shop"], ["--keys", room["shop"].folder / "keys.toml"]
    file = room.agree()
    ok("keys", "new", "money", *keys)
    ok("rekey", shop.dataset, "orders", "--column-key", "money=amount", *keys)
    with pytest.raises(DucksealError, match="keys that you did not approve: money"):
        shop.unlock()
    assert list(waiting_for(shop).values()) == [["shop"]]
    assert own_rows(shop) == 100
    shop.approve(file)
    shop.unlock()
    assert room.once_served(file).execute(CALL).fetchall() == REVENUE

    ok("alter", shop.dataset, "orders", "--rename", "email=address", *keys)
    with pytest.raises(DucksealError, match="email, which your dataset lacks"):
        shop.unlock()
    ok("alter", shop.dataset, "orders", "--rename", "card=email", *keys)
    with pytest.raises(DucksealError, match="is now the column that was card"):
        shop.unlock()
    assert list(waiting_for(shop).values()) == [["shop"]]
    assert "orders.email is the column that was named card" in shop.command("approve", file, command=refused)
    for renaming in ("email=card", "address=email"):
        ok("alter", shop.dataset, "orders", "--rename", renaming, *keys)
    shop.edit_policy("keys = []", 'keys = ["pii"]')
    shop.unlock()
    assert room.once_served(file).execute(CALL).fetchall() == REVENUE


def test_a_party_without_roles_hears_of_its_lost_file_and_the_other_does_not(room):
    shop, press = room["shop"], room["press"]
    shop.edit_policy('tables = ["*"]', "tables = []")
    file = room.agree()
    (lost,) = Path(shop.dataset).rglob("*.parquet")
    lost.rename("aside")
    said = shop.command("unlock", room.address, *room.options, command=refused)
    assert re.search(f'your agreements cannot read "orders".*{lost.name}', said)
    press.unlock()
    assert lost.name in shop.command("status", command=refused)
    assert lost.name not in press.command("status")
    Path("aside").rename(lost)
    shop.unlock()
    assert room.once_served(file).execute(CALL).fetchall() == REVENUE


def test_under_the_service_a_party_hears_of_a_file_that_is_lost_later(room):
    press = room["press"]
    press.edit_policy('tables = ["*"]', "tables = []")
    set_lease(press, seconds=4)
    file = room.agree()
    with Service(press):
        (lost,) = Path(press.dataset).rglob("*.parquet")
        wait_until(lambda: "lease:" in press.command("status"))
        lost.rename("aside")
        wait_until(lambda: faults(press))
        Path("aside").rename(lost)
        wait_until(lambda: not faults(press))
        assert room.once_served(file).execute(CALL).fetchall() == REVENUE


def test_a_host_that_lags_gets_no_sql_that_was_meant_for_later_names(tmp_path):
    """There, `card` is still what the owner has never offered."""
    room = Room(tmp_path, hosts={"shop": tmp_path / "hosted"})
    shop, keys = room["shop"], ["--keys", room["shop"].folder / "keys.toml"]
    shop.store("cards", orders().append_column("brand", [["visa"] * 100]))
    ok("push", shop.dataset, "hosted", *keys)
    with room.running(), Service(shop):
        own_rows(shop)
        for renaming in ("card=number", "brand=card"):
            ok("alter", shop.dataset, "cards", "--rename", renaming, *keys)
        sql = "SELECT DISTINCT card FROM {}"
        columns = {"shop": ["cards.card"]}
        shop.approve(file := room.draft(f"[views]\nbrands = '{sql.format('shop.cards')}'", columns))
        shop.edit_policy("[roles.analyst]", f"[roles.viewer]\nviews.brands = '{sql.format('cards')}'\n[roles.analyst]")
        shop.add_user("viewer", "viewer")
        shop.command("unlock")  # It waits for the service.
        viewer = shop.connect("viewer")
        assert viewer.execute("SHOW TABLES").fetchall() == []
        with pytest.raises(DucksealError, match="no agreement"):
            room.as_recipient(file)
        ok("push", shop.dataset, "hosted", *keys)
        assert room.once_served(file).execute("FROM brands").fetchall() == [("visa",)]
        wait_until(lambda: viewer.execute("SHOW TABLES").fetchall())
        assert viewer.execute("FROM brands").fetchall() == [("visa",)]

        recipient = room.once_served(file)
        ok("alter", shop.dataset, "cards", "--rename", "card=brand", *keys)
        wait_until(lambda: is_cut_off(recipient))  # The owner is told that it is paused, and so it is.


def test_a_withdrawal_by_name_reports_only_what_was_approved(room):
    shop = room["shop"]
    first = Agreement.load(room.agree()).id
    shop.command("withdraw", first, *room.options)
    second = Agreement.load(room.agree(expires="2098-01-01")).id
    said = shop.command("withdraw", "deal", *room.options)
    assert second in said and first not in said
    assert "1 server confirmed" in shop.command("withdraw", "deal", *room.options)


def test_a_joint_pseudonym_is_no_partys_own_and_lasts(room):
    file = room.agree('[views]\nnames = "SELECT pseudonym(email) FROM shop.orders JOIN press.readers USING (email)"')

    def pseudonyms(of=file):
        return set(room.once_served(of).execute("FROM names").fetchall())

    first = pseudonyms()
    assert len(first) == 50
    room.stop()
    room.start()
    room.unlock()
    assert pseudonyms() == first
    seen = first
    for party in room.parties.values():
        (party.owner / "pseudonym.key").write_bytes(bytes(32))
        party.lock()
        party.unlock()
        changed = pseudonyms()
        assert changed.isdisjoint(seen)
        seen |= changed


def test_a_preview_runs_it_on_ones_own_data_and_a_sample(tmp_path):
    room = Room(tmp_path)
    failing = "[queries.bad]\nsql = 'SELECT sum(campaign::INTEGER) AS n FROM press.readers'\n"
    file = room.draft(failing + OVERLAP.replace("min_group", "max_calls = 0\nmin_group"), pinned=("shop", "press"))
    before = (room["shop"].owner / "policy.toml").read_text()
    preview = ["preview", "--agreement", file, "--json", "-c"]
    assert "--sample press.readers=FILE" in room["shop"].command(*preview, CALL, command=refused)

    rows = "".join(f"{email},made up\n" for email in readers(range(30))["email"].to_pylist())
    Path("sample.csv").write_text(f"email,campaign\n{rows}")
    sample = ["--sample", "press.readers=sample.csv"]
    assert json.loads(room["shop"].command(*preview, CALL, *sample)) == [
        {"campaign": "made up", "buyers": 30, "revenue": sum(range(12, 42))}
    ]
    assert "made up" in room["shop"].command(*preview, "FROM bad()", *sample, command=refused)
    assert (room["shop"].owner / "policy.toml").read_text() == before

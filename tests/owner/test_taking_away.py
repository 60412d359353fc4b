"""A removal, an expiry and a lock hold whatever else is wrong, and a part that cannot be granted fails alone."""

import datetime
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import pyarrow as pa
import pytest

from duckseal.attest import endpoint
from duckseal.base.errors import DucksealError
from duckseal.owner import protocol, taking_away
from duckseal.owner.folder import Owner
from duckseal.owner.revocation.decisions import Revocations
from duckseal.owner.revocation.exchange import Exchange
from tests.harness.commands import ok, refused, run
from tests.harness.dataset_storage import copy_dataset, on_disk
from tests.harness.datasets import store
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.network import Relay
from tests.harness.owner_service import Service, as_owner, connect, connect_once_ready, is_cut_off, set_lease
from tests.harness.queries import one
from tests.harness.servers import deploy
from tests.harness.waiting import wait_until

COUNT = "SELECT count(*) FROM people"


def store_a_table_with_only_keyed_columns(_server):
    store(pa.table({"pay": [1]}), table="wages", key="footer", column_keys={"finance": ["pay"]})


def lose_a_key(_server):
    write_keys("keys.toml", {name: key for name, key in KEYS.items() if name != "finance"})


def lose_the_hosts_catalog(server):
    copy_dataset("set", "mine")
    server.point_policy_at("mine")
    with on_disk("set"):
        Path("set/_duckseal_catalog").unlink()


def edit(old, new):
    return lambda server: server.edit_policy(old, new)


# What goes wrong, and what the owner is told.
SLIPS = {
    "only keyed columns": (store_a_table_with_only_keyed_columns, "the key of no column"),
    "a misspelt setting": (edit("resident =", "residnt ="), 'Did you mean "resident"'),
    "a misspelt lease": (edit("seconds = 3 ", "secnds = 3 "), 'Did you mean "seconds"'),
    "a misspelt role setting": (edit('keys = ["pii"]', 'kyes = ["pii"]'), 'Did you mean "keys"'),
    "a misspelt user setting": (edit("[users.hr]", "[users.hr]\nexpirs = 2020-01-01"), 'Did you mean "expires"'),
    "no TOML": (edit("[roles.hr]", "[roles.hr"), "not valid TOML"),
    "a lost key": (lose_a_key, "lacks keys that the policy needs: finance"),
    "a lost key file": (lambda _: Path("keys.toml").unlink(), "keys.toml"),
    "a lost catalog": (lose_the_hosts_catalog, "catalog"),
}


def slips(*quick):
    """`make test` takes each slip either with the service or without."""
    return [pytest.param(slip, marks=() if slip in quick else pytest.mark.only_in("slow")) for slip in SLIPS]


@pytest.mark.parametrize("slip", slips(*list(SLIPS)[::2]))
def test_a_removal_holds_and_the_others_keep_their_lease(fresh, slip):
    make_slip, told = SLIPS[slip]
    set_lease(fresh, seconds=3)
    with Service(fresh) as service:
        ana, other = (connect_once_ready(fresh, user) for user in ("ana", "other"))
        make_slip(fresh)
        fresh.remove_user("other")
        wait_until(lambda: is_cut_off(other))
        with pytest.raises(psycopg.OperationalError, match="not in the policy"):
            connect(fresh, "other")
        if slip == "a lost catalog":  # Only a grant needs it.
            fresh.edit_policy('["people"]', '["people", "secrets"]')
        wait_until(lambda: re.search(f"ALARM.*{told}", service.log))
        time.sleep(3.5)
        assert one(ana, COUNT) == 500
        if slip != "a lost catalog":
            assert told in as_owner(fresh, "check", command=refused)


@pytest.mark.parametrize("slip", slips(*list(SLIPS)[1::2]))
def test_without_the_service_too(fresh, slip):
    make_slip, told = SLIPS[slip]
    set_lease(fresh, seconds=3)
    fresh.add_user("third", "analyst")
    fresh.unlock()
    ana, other, third = (fresh.connect(user) for user in ("ana", "other", "third"))
    make_slip(fresh)
    assert "1 server confirmed" in as_owner(fresh, "remove-user", "other")
    assert is_cut_off(other)
    fresh.remove_user("third")
    assert told in refused(*fresh.as_owner("unlock"))
    assert (is_cut_off(third), one(ana, COUNT)) == (True, 500)


def test_a_role_loses_a_table_and_a_user_expires_though_no_policy_can_be_sent(fresh):
    with Service(fresh):
        ana, other, hr = (connect_once_ready(fresh, user) for user in ("ana", "other", "hr"))
        lose_the_hosts_catalog(fresh)
        soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=2)
        fresh.edit_policy("[users.other]", f"[users.other]\nexpires = {soon.isoformat()}")
        fresh.edit_policy('["*"]', '["people"]')
        wait_until(lambda: is_cut_off(hr) and is_cut_off(other))
        with pytest.raises(psycopg.OperationalError, match="not loaded"):
            connect(fresh, "hr")
        assert one(ana, COUNT) == 500

        copy_dataset("mine", "set", dirs_exist_ok=True)
        assert connect_once_ready(fresh, "hr").execute("SHOW TABLES").fetchall() == [("people",)]
    assert "role hr" in " ".join(record["affected"] for record in fresh.records() if record["event"] == "restrict")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace("[users.other]", "[users.other]\nnot toml").encode(),
        lambda text: text.replace("version = 3", 'version = "3"').encode(),
        lambda text: f"# café\n{text}".encode("cp1252"),
    ],
    ids=["a stray line", "a quoted version", "cp1252"],
)
def test_what_an_unreadable_policy_plainly_takes_away_goes_though_the_service_cannot_start(fresh, spoil):
    fresh.unlock()
    ana, other, hr = (fresh.connect(user) for user in ("ana", "other", "hr"))
    path = fresh.owner / "policy.toml"
    text = path.read_text().replace('["pii"]', "[]").replace("[users.other]", "[users.other]\nexpires = 2020-01-01")
    path.write_bytes(spoil(text))
    as_owner(fresh, "serve", fresh.address, *fresh.options, command=refused)
    assert [is_cut_off(each) for each in (ana, other, hr)] == [False, True, True]


def test_a_lost_header_takes_nothing_from_the_role_above_and_a_damaged_trust_file_keeps_nobody_in(fresh):
    fresh.unlock()
    other, hr = fresh.connect("other"), fresh.connect("hr")
    fresh.edit_policy("[roles.analyst]\n", "")
    fresh.remove_user("other")
    (fresh.owner / "trust.toml").write_text("oops")
    as_owner(fresh, "serve", fresh.address, *fresh.options, command=refused)
    assert (is_cut_off(other), is_cut_off(hr)) == (True, False)


def test_damaged_and_unwritable_files_keep_nobody_in_and_end_no_lease(fresh):
    set_lease(fresh, seconds=3)
    with Service(fresh):
        ana, other, hr = (connect_once_ready(fresh, user) for user in ("ana", "other", "hr"))
        for name in ("revocations/record.json", "columns.json"):
            (fresh.owner / name).write_text("{")
        (lease,) = (fresh.owner / "leases").glob("*.json")
        while not lease.is_dir():  # Even root cannot write a file there.
            with suppress(FileExistsError):
                lease.unlink()
                lease.mkdir()
        fresh.edit_policy('["pii"]', "[]")
        fresh.remove_user("other")
        wait_until(lambda: is_cut_off(other) and is_cut_off(hr))
        time.sleep(3.5)
        assert one(ana, COUNT) == 500


def test_an_emptied_or_missing_policy_takes_nothing_away(fresh):
    path = fresh.owner / "policy.toml"
    with Service(fresh) as service:
        ana, text = connect_once_ready(fresh, "ana"), path.read_text()
        for times, spoil in enumerate([lambda: path.write_text(""), path.unlink], 1):
            spoil()
            service.await_line("ALARM", times)
            time.sleep(1)
            path.write_text(text)
            service.await_line("the alarm has ended", times)
        assert one(ana, COUNT) == 500


def test_a_server_that_no_longer_passes_attestation_still_hears_of_a_removal(fresh):
    with Service(fresh) as service:
        ana, other = (connect_once_ready(fresh, user) for user in ("ana", "other"))
        as_owner(fresh, "expect", "--mrenclave", "cd" * 32)
        service.await_line("failed attestation")
        fresh.remove_user("other")
        wait_until(lambda: is_cut_off(other))
    fresh.remove_user("ana")
    assert "not the expected" in refused(*fresh.as_owner("unlock"))
    assert is_cut_off(ana)
    assert "wiped its keys" in ok(*fresh.as_owner("lock"))


def test_a_removal_and_a_lock_need_neither_the_service_nor_a_whole_folder(fresh):
    with Service(fresh) as service:
        ana, other = (connect_once_ready(fresh, user) for user in ("ana", "other"))
        service.process.send_signal(signal.SIGSTOP)
        for name in ("policy.toml", "state.json", "revocations/record.json"):
            (fresh.owner / name).write_text("{")
        try:
            assert "1 server confirmed" in as_owner(fresh, "remove-user", "other", command=run).stdout
            assert (is_cut_off(other), is_cut_off(ana)) == (True, False)
            as_owner(fresh, "lock", command=run)
            assert is_cut_off(ana)
        finally:
            service.process.send_signal(signal.SIGCONT)


def test_an_unlock_that_was_held_back_undoes_no_removal_and_no_lock(fresh):
    fresh.unlock()
    owner, server = Owner(fresh.owner), endpoint.look_at(fresh.address)
    prepared = owner.prepare()
    for take_away in (lambda: as_owner(fresh, "remove-user", "ana"), fresh.lock):
        with protocol.call(server, fresh.owner) as line:
            health = line.status().health
        text = prepared.policy_text(health.policy, health, protocol.Restriction(), "", awaits_files=True)
        take_away()
        with protocol.call(server, fresh.owner) as line:
            line.renew(line.watch().challenge, 300, 1000, b"")
            with pytest.raises(protocol.Overtaken):
                line.unlock(text, owner.audit_key(server.instance), owner.store_secret(), prepared.packed_keys)


def test_a_closed_connection_is_not_taken_for_a_wipe(fresh, monkeypatch):
    """The host lets the answer through, and then nothing."""
    with Relay(fresh.address) as relay:
        ok("owner", "unlock", relay.address, *fresh.options)
        lock = protocol.Line.lock
        monkeypatch.setattr(protocol.Line, "lock", lambda *arguments: (lock(*arguments), relay.cut())[0])
        for limit in ("_USUAL_RESTART_SECONDS", "_LONGEST_RESTART_SECONDS"):
            monkeypatch.setattr(taking_away, limit, 0.5)
        assert taking_away.lock_at(Owner(fresh.owner), relay.address, fresh.trust)[1] is False


def test_a_lock_outlasts_the_restart_that_the_service_causes_by_coming_first(fresh, monkeypatch):
    fresh.unlock()
    lock = protocol.Line.lock

    def lock_too_late(line, lock_id):
        monkeypatch.setattr(protocol.Line, "lock", lock)
        with protocol.call(endpoint.look_at(fresh.address), fresh.owner) as the_services:
            run = the_services.lock(lock_id).health.run
        assert taking_away.has_wiped(Owner(fresh.owner), fresh.address, instance, run)
        return line.lock(lock_id)

    instance = endpoint.look_at(fresh.address).instance
    monkeypatch.setattr(protocol.Line, "lock", lock_too_late)
    fresh.lock()


@pytest.mark.only_in("slow")
def test_the_largest_record_outlasts_a_lock(tmp_path, runtime):
    many = Revocations()
    for _ in range(10_000):
        many.decide(os.urandom(8).hex(), is_taken=True)
    with deploy(tmp_path, runtime).running() as server:
        owner = Owner(server.owner)
        owner.revoker.files.take_in(many)
        server.unlock()
        as_owner(server, "remove-user", "ana")
        server.lock()
        with protocol.call(endpoint.look_at(server.address), server.owner) as line:
            kept = Revocations.unpacked(line.record().record, owner.revoker.record_key())
            assert 2000 < len(kept.decisions) < 10_000
            assert owner.revoker.files.known().taken - many.taken <= kept.taken
            exchange = Exchange(owner.revoker)
            assert exchange.settle(line, exchange.settle(line, line.status().health).health) is None


def test_a_server_cannot_lift_a_lock_with_a_record_of_its_own(fresh):
    fresh.unlock()
    fresh.lock()
    owner = Owner(fresh.owner)
    forged = owner.revoker.files.known()
    forged.lift_locks()
    with protocol.call(endpoint.look_at(fresh.address), fresh.owner) as line:
        health = line.take_away(None, forged.packed(bytes(32)), line.status().health.record_digest).health
        Exchange(owner.revoker).settle(line, health)
    assert owner.revoker.lock_id is not None
    assert "does not go with your audit.key" in refused(*fresh.as_owner("unlock"))


def test_a_removal_does_not_put_an_unfinished_edit_in_force(fresh):
    fresh.unlock()
    hr = fresh.connect("hr")
    fresh.edit_policy('keys = ["pii"]', 'kyes = ["pii"]')
    as_owner(fresh, "remove-user", "other")
    assert one(hr, COUNT) == 500


def test_two_entries_with_one_certificate_admit_nobody(fresh):
    certificate = re.search(r'certificate = "\w+"', (fresh.owner / "policy.toml").read_text())[0]
    fresh.edit_policy("[users.hr]", f'[users.twin]\nrole = "hr"\n{certificate}\n[users.hr]')
    assert "the same certificate" in refused(*fresh.as_owner("unlock"))
    with pytest.raises(DucksealError, match="not in the policy"):
        fresh.connect("ana")
    assert one(fresh.connect("other"), COUNT) == 500

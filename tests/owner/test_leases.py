"""An instance goes on only while the owner answers its challenges."""

import datetime
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from duckseal.attest import endpoint
from duckseal.base.errors import DucksealError
from duckseal.owner import leases, protocol
from duckseal.owner.folder import Owner
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import copy_dataset, on_disk
from tests.harness.network import Relay
from tests.harness.owner_service import Service, as_owner, connect, connect_once_ready, on_another_machine, set_lease
from tests.harness.queries import one
from tests.harness.servers import deploy
from tests.harness.waiting import wait_until

HERE = Path(__file__).parent


def answers_until_refused(connection, most):
    for answered in range(most):
        try:
            assert one(connection, "SELECT count(*) FROM people") == 500
        except psycopg.OperationalError:
            return answered
    return most


def owners_line(server):
    return protocol.call(endpoint.look_at(server.address), server.owner)


@pytest.mark.only_in("slow", runtime="direct")
def test_a_cut_off_instance_locks_itself_in_time_and_is_unlocked_when_the_owner_is_back(tmp_path, runtime):
    server = deploy(tmp_path, runtime)
    set_lease(server, seconds=4)
    with server.running(), Relay(server.address) as relay, Service(server, relay.address):
        ana = connect_once_ready(server, "ana")
        time.sleep(5)
        assert one(ana, "SELECT 1") == 1
        relay.cut()
        time.sleep(4)
        assert answers_until_refused(ana, 1) == 0
        server.await_line("listening on")
        with pytest.raises(psycopg.OperationalError, match="locked"):
            connect(server, "ana")
        relay.mend()
        assert one(connect_once_ready(server, "ana"), "SELECT count(*) FROM people") == 500
    assert "the lease lapsed" in [record.get("reason") for record in server.records()]


@pytest.mark.unsanitized
def test_with_its_clock_stopped_it_runs_no_more_than_the_leases_statements(tmp_path):
    library = tmp_path / "stopped_clock.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "stopped_clock.c"], check=True)
    server = deploy(tmp_path, "native", operator=[sys.executable, HERE / "run_preloaded.py", library])
    server.environment["STOP_CLOCK"] = str(tmp_path / "stop")
    set_lease(server, seconds=3, statements=40)
    with server.running(), Service(server) as service:
        ana = connect_once_ready(server, "ana")
        (tmp_path / "stop").touch()
        assert answers_until_refused(ana, 200) == 200
        service.stop(signal.SIGKILL)
        time.sleep(4)
        assert one(ana, "SELECT 1") == 1, "the clock has not stopped"
        assert 0 < answers_until_refused(ana, 200) < 40
        server.await_line("listening on")
        with pytest.raises(psycopg.OperationalError, match="locked"):
            connect(server, "ana")


def test_every_way_to_run_a_statement_counts(fresh):
    fresh.unlock()
    ana = fresh.connect("ana")
    with owners_line(fresh) as line:
        line.renew(line.watch().challenge, 300, 1000, b"")

        def cost(action):
            before = line.status().health.statements_left
            action()
            return before - line.status().health.statements_left

        assert cost(lambda: ana.execute("SELECT 1; SELECT 2; SELECT 3")) == 3
        assert cost(lambda: [ana.execute("SELECT %s", [n], prepare=True) for n in range(5)]) >= 5
        ana.execute("PREPARE p AS FROM people")
        assert cost(lambda: ana.execute("EXECUTE p")) == 1
        assert cost(lambda: list(ana.cursor().copy("COPY people TO STDOUT").__enter__())) >= 1


def test_a_challenge_is_good_once_and_a_held_back_answer_gains_nothing(fresh):
    fresh.unlock()
    ana = fresh.connect("ana")
    with owners_line(fresh) as line:
        first = line.watch().challenge
        assert answers_until_refused(ana, 7) == 7
        assert line.renew(first, 300, 10, b"").health.statements_left == 3
        with pytest.raises(protocol.Refused, match="not the latest challenge"):
            line.renew(first, 300, 10, b"")
        older, _ = line.watch().challenge, line.watch()
        with pytest.raises(protocol.Refused, match="not the latest challenge"):
            line.renew(older, 300, 10, b"")
    assert answers_until_refused(ana, 10) == 3


def test_a_short_lease_holds_nobody_up_while_the_owner_answers(fresh):
    set_lease(fresh, statements=10)
    with Service(fresh), ThreadPoolExecutor() as pool:
        connections = [connect_once_ready(fresh, "ana") for _ in range(4)]
        assert list(pool.map(lambda each: answers_until_refused(each, 50), connections)) == [50] * 4


def test_an_instance_unlocked_by_hand_gets_a_lease_and_keeps_its_sessions(fresh):
    fresh.unlock()
    ana = fresh.connect("ana")
    with Service(fresh):
        wait_until(lambda: Owner(fresh.owner).leased())
        assert one(ana, "SELECT 1") == one(connect_once_ready(fresh, "ana"), "SELECT 1") == 1
        assert Owner(fresh.owner).health(fresh.address, fresh.trust).has_lease


def test_an_instance_whose_policy_is_not_this_folders_is_not_renewed(fresh):
    """It was unlocked by hand from another copy, and its host then keeps every new policy from it."""
    set_lease(fresh, seconds=3)
    shutil.copytree("owner", "second")
    ok("owner", "add-user", "new", "--role", "hr", "--folder", "second", env=on_another_machine())
    ok("owner", "unlock", fresh.address, "--folder", "second", *fresh.options, env=on_another_machine())
    ana = fresh.connect("ana")
    copy_dataset("set", "mine")
    fresh.point_policy_at("mine")
    with on_disk("set"):
        Path("set/_duckseal_catalog").unlink()
    with Service(fresh):
        wait_until(lambda: answers_until_refused(ana, 1) == 0)


def test_an_unlock_by_hand_has_a_lease_of_a_week_or_as_asked(fresh):
    printed = re.search(r"locks itself at (\S+Z)", ok(*fresh.as_owner("unlock")))[1]
    left = datetime.datetime.fromisoformat(printed) - datetime.datetime.now(datetime.UTC)
    on_the_server = Owner(fresh.owner).health(fresh.address, fresh.trust).seconds_left
    assert round(left.total_seconds() / 3600) == round(on_the_server / 3600) == 7 * 24
    assert "locks itself at" in as_owner(fresh, "status")
    for text in ("7", "0s", "1 month", "9999d"):
        assert "--lease takes" in refused(*fresh.as_owner("unlock"), "--lease", text)
    ok(*fresh.as_owner("unlock"), "--lease", "2s")
    fresh.await_line("has not renewed the lease")


@pytest.mark.only_in("slow", runtime="direct")
def test_without_the_service_the_server_itself_ends_a_user_on_time(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server:
        server.unlock()
        ana, other = server.connect("ana"), server.connect("other")
        end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=3)
        server.edit_policy("[users.other]", f"[users.other]\nexpires = {end.isoformat()}")
        server.edit_policy("[users.ana]", "[users.ana]\nexpires = 9999-12-31")
        server.unlock()
        wait_until(lambda: answers_until_refused(other, 1) == 0)
        assert datetime.datetime.now(datetime.UTC) >= end
        with pytest.raises(DucksealError, match="not in the policy"):
            server.connect("other")
        assert answers_until_refused(ana, 1) == 1


def test_a_user_expires_by_the_owners_clock(fresh):
    with Service(fresh):
        ana = connect_once_ready(fresh, "ana")
        end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=8)
        as_owner(fresh, "add-user", "guest", "--role", "analyst", "--expires", end.isoformat())
        guest = connect(fresh, "guest")
        wait_until(lambda: answers_until_refused(guest, 1) == 0)
        assert datetime.datetime.now(datetime.UTC) >= end
        with pytest.raises(psycopg.OperationalError, match="not in the policy"):
            connect(fresh, "guest")
        assert one(ana, "SELECT 1") == 1
    for text, message in (("2020-01-01", "has passed"), ("31/03/2099", "2027-03-31"), ("2099-01-01T10:00", "zone")):
        assert message in as_owner(fresh, "add-user", "late", "--role", "hr", "--expires", text, command=refused)


def test_an_unlock_by_hand_leaves_out_those_who_have_expired(fresh):
    fresh.edit_policy("[users.ana]", "[users.ana]\nexpires = 2020-01-01")
    fresh.unlock()
    with pytest.raises(DucksealError, match="not in the policy"):
        fresh.connect("ana")


def test_a_lost_tail_of_the_audit_log_is_detected(fresh):
    with Service(fresh):
        ana = connect_once_ready(fresh, "ana")
        one(ana, "SELECT 'kept'")
        log = fresh.audit_log()
        as_owner(fresh, "status")
        kept = log.read_bytes()
        one(ana, "SELECT 'hidden'")
        wait_until(lambda: leases.load(fresh.owner, log.stem).audit_records >= 5)
        fresh.stop()
    assert "hidden" in as_owner(fresh, "log", log.parent)
    for remains in (kept, kept[: kept.index(b"\n") + 1], b""):
        log.write_bytes(remains)
        assert "has lost its tail" in as_owner(fresh, "log", log.parent, command=refused)

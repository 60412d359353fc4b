"""`duckseal owner serve`, and the owner's other commands while it runs."""

import json
import re
import select
import shlex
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
from duckseal.owner.folder import Owner
from tests.harness.commands import ok, refused, run
from tests.harness.dataset_storage import at, copy_dataset
from tests.harness.datasets import store
from tests.harness.network import Relay, free_port
from tests.harness.owner_service import Service, as_owner, connect, connect_once_ready, kill, set_lease
from tests.harness.queries import one
from tests.harness.raw_client import last_message, start_query
from tests.harness.servers import MRENCLAVE, deploy
from tests.harness.tables import people
from tests.harness.waiting import wait_until

COUNT = "SELECT count(region) FROM people"


def append(dataset="set"):
    store(people(10), dataset, table="people", append=True, allow_duplicates=True)


@pytest.mark.only_in("slow", runtime="direct")
def test_it_unlocks_after_a_crash_and_pushes_data_and_users(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server, Service(server) as service:
        service.await_line("unlocked instance")
        assert one(connect(server, "ana"), COUNT) == 500
        kill(server)
        service.await_line("unlocked instance", 2)
        ana, other = connect(server, "ana"), connect(server, "other")
        append()
        wait_until(lambda: one(ana, COUNT) == 510)

        assert "in force on 1 server" in as_owner(server, "add-user", "new", "--role", "hr")
        assert one(connect(server, "new"), "SELECT count(*) FROM people") == 510
        removal = as_owner(server, "remove-user", "other", command=run)
        with pytest.raises(psycopg.OperationalError):
            other.execute("SELECT 1")
        # The owner cannot tell a killed instance from one that the host hides.
        assert (removal.returncode, removal.stderr.count("has not confirmed the removal")) == (1, 1)

        service.stop(signal.SIGKILL)
        assert one(ana, COUNT) == 510
        append()
        service.start()
        wait_until(lambda: one(ana, COUNT) == 520)
        assert "ALARM" not in service.log


def test_a_server_that_fails_attestation_gets_nothing_and_raises_an_alarm(fresh):
    as_owner(fresh, "expect", "--mrenclave", "cd" * 32)
    with Service(fresh, options=["--on-alarm", "tee 'alarm $HOME.txt'"]) as service:
        service.await_line("ALARM")
        wait_until(
            lambda: Path("alarm $HOME.txt").exists() and "failed attestation" in Path("alarm $HOME.txt").read_text()
        )
        wait_until(lambda: "ALARM since" in as_owner(fresh, "status", command=run).stdout)
        assert "failed attestation" in as_owner(fresh, "status", command=refused)
        assert Owner(fresh.owner).state.read().instances == {}
        assert not endpoint.look_at(fresh.address).is_certified

        as_owner(fresh, "expect", "--mrenclave", MRENCLAVE)
        assert one(connect_once_ready(fresh, "ana"), COUNT) == 500
        wait_until(lambda: "Ended alarm" in as_owner(fresh, "status", command=run).stdout)
        assert "ALARM" not in as_owner(fresh, "status")


def test_both_measurements_are_trusted_during_an_upgrade_and_the_old_one_lapses_after(fresh):
    set_lease(fresh, seconds=3)
    assert f"Also accepting {MRENCLAVE}" in as_owner(fresh, "expect", "--mrenclave", "cd" * 32, "--keep-previous")
    with Service(fresh) as service:
        connect_once_ready(fresh, "ana")
        assert one(fresh.connect("ana"), COUNT) == 500
        as_owner(fresh, "expect", "--mrenclave", "cd" * 32)
        service.await_line("failed attestation")
        fresh.await_line("has not renewed the lease")


def test_a_lock_stays_in_force_until_it_is_lifted(fresh):
    with Service(fresh) as service:
        ana = connect_once_ready(fresh, "ana")
        assert "Locked 1 instance" in as_owner(fresh, "lock")
        with pytest.raises(psycopg.OperationalError):
            ana.execute("SELECT 1")
        service.stop()
        fresh.await_line("listening on")
        kill(fresh)
        fresh.await_line("listening on")
        service.start()
        service.await_line("lock is in force")
        assert "Locked 0 instances" in as_owner(fresh, "lock")
        assert "lock is in force" in as_owner(fresh, "status")
        assert Owner(fresh.owner).health(fresh.address, fresh.trust).state == "locked"

        assert "not among its addresses" in as_owner(fresh, "unlock", f"127.0.0.1:{free_port()}", command=refused)
        assert "in force on 1 server" in as_owner(fresh, "unlock")
        assert one(connect(fresh, "ana"), COUNT) == 500

        service.process.send_signal(signal.SIGSTOP)
        assert "Locked 1 instance" in as_owner(fresh, "lock")
        service.process.send_signal(signal.SIGCONT)
        as_owner(fresh, "unlock")

        assert "a lock is for every server" in ok(*fresh.as_owner("lock"))
        ok(*fresh.as_owner("unlock"))
        assert one(connect(fresh, "ana"), COUNT) == 500
    assert "Locked 1 instance" in as_owner(fresh, "lock")


@pytest.mark.parametrize("command", [["remove-user", "ana"], ["lock"]])
@pytest.mark.only_in("slow")
def test_the_owner_reaches_a_server_that_is_draining(fresh, command):
    with Service(fresh) as service:
        service.await_line("unlocked instance")
        idle, running = (
            fresh.connect("hr"),
            start_query(fresh, "ana", "SELECT max(hash(range)) FROM range(1e12::BIGINT)"),
        )
        fresh.process.terminate()
        wait_until(lambda: select.select([idle], [], [], 0)[0])
        append()
        as_owner(fresh, *command)
        reason = b"is being locked" if command == ["lock"] else b"changed your role"
        assert reason in last_message(running)[1]
        assert "ALARM" not in service.log


def test_a_removed_user_stays_out_when_an_editor_brings_their_entry_back(fresh):
    with Service(fresh) as service:
        connect_once_ready(fresh, "ana")
        in_the_editor = (fresh.owner / "policy.toml").read_text()
        as_owner(fresh, "remove-user", "ana")
        (fresh.owner / "policy.toml").write_text(in_the_editor)
        service.await_line("who stay out: ana")
        as_owner(fresh, "unlock")
        with pytest.raises(psycopg.OperationalError, match="not in the policy"):
            connect(fresh, "ana")
        as_owner(fresh, "remove-user", "ana")
        as_owner(fresh, "add-user", "ana", "--role", "analyst")
        assert one(connect(fresh, "ana"), COUNT) == 500


def test_a_lock_reaches_an_instance_that_was_forgotten(fresh):
    with Service(fresh) as service:
        service.await_line("unlocked instance")
        as_owner(fresh, "forget", endpoint.look_at(fresh.address).instance)
        as_owner(fresh, "lock")
        fresh.await_line("the owner locked the server")


def test_a_lock_names_the_instance_that_it_cannot_reach(fresh):
    with Relay(fresh.address) as relay, Service(fresh, relay.address):
        connect_once_ready(fresh, "ana")
        relay.cut()
        assert "within 100,000 statements" in as_owner(fresh, "lock", command=refused)
        relay.mend()
        fresh.await_line("the owner locked the server")


def test_status_shows_health_and_queries_and_is_quiet_about_instances_that_ended(fresh):
    with Service(fresh) as service, ThreadPoolExecutor() as pool:
        service.await_line("unlocked instance")
        ana = connect(fresh, "ana", options="-c statement_timeout=70s")  # So that a failure below ends the test.
        running = pool.submit(ana.execute, "SELECT count(*)\nFROM range(1000000000000) WHERE hash(range) = 1")
        query = wait_until(
            lambda: re.search(r"(\w+/\d+) +ana +analyst .*count\(\*\)\\nFROM", as_owner(fresh, "status"))
        )
        assert re.search(r"has dataset 2, policy 1; ready, 1 connection; lease: \d+ s", query.string)
        as_owner(fresh, "cancel", query[1])
        with pytest.raises(psycopg.errors.QueryCanceled) as cancelled:
            running.result()
        assert "timeout" not in str(cancelled.value)
        assert one(ana, COUNT) == 500
        assert "INSTANCE/ID" in as_owner(fresh, "cancel", "17", command=refused)

        fresh.stop()
        service.await_line("has stopped")
        status = as_owner(fresh, "status", command=run)
        assert (status.returncode, status.stderr, "1 instance that confirmed" in status.stdout) == (0, "", True)
        assert "locked, stopped or forgotten" in as_owner(fresh, "status", "--all")
        assert "Locked 0 instances" in as_owner(fresh, "lock")
    assert [record["user"] for record in fresh.records() if record["event"] == "cancel"] == ["ana"]


def test_a_broken_policy_raises_an_alarm_and_ends_the_leases_only_after_lag_seconds(fresh):
    set_lease(fresh, seconds=3)
    with Service(fresh) as service:
        ana = connect_once_ready(fresh, "ana")
        fresh.edit_policy("[lease]", "[lease")
        service.await_line("is not valid TOML")
        append()
        wait_until(lambda: one(ana, COUNT) == 510)
        fresh.edit_policy("[lease", "[lease]\nlag_seconds = 1")
        service.await_line("the alarm has ended")
        fresh.edit_policy("[lease]", "[lease")
        service.await_line("No lease is renewed")
        fresh.await_line("has not renewed the lease")
    assert "is not valid TOML" in as_owner(fresh, "serve", fresh.address, *fresh.options, command=refused)


def test_a_removal_is_applied_though_the_dataset_cannot_be_read_or_lacks_a_name(fresh):
    with Service(fresh) as service:
        ana, other, hr = (connect_once_ready(fresh, user) for user in ("ana", "other", "hr"))
        fresh.edit_policy('["people"]', '["people", "peeple"]')
        service.await_line('Did you mean "people"?')
        as_owner(fresh, "remove-user", "other")
        fresh.point_policy_at("nowhere")
        as_owner(fresh, "remove-user", "hr")
        service.await_line("is not a dataset")
        for removed in (other, hr):
            with pytest.raises(psycopg.OperationalError):
                removed.execute("SELECT 1")
        assert one(ana, COUNT) == 500


def test_a_column_key_is_rotated_and_a_listed_table_dropped_without_an_outage(fresh):
    set_lease(fresh, seconds=3, lag_seconds=1)
    fresh.edit_policy('["people"]', '["people", "secrets"]')
    fresh.edit_policy('["pii"]', '["pii", "pii2"]')
    with Service(fresh) as service:
        hr, emails = connect_once_ready(fresh, "hr"), "SELECT count(email) FROM people"
        before = one(hr, emails)
        ok("keys", "new", "pii2", "--keys", "keys.toml")
        rotated = ok("keys", "rotate", at("set"), "--keys", "keys.toml", "--from", "pii", "--to", "pii2")
        assert 'now needs "pii2"' in rotated
        service.await_line("dataset revision 3")
        assert one(hr, emails) == before
        ok("drop", at("set"), "secrets", "--keys", "keys.toml")
        service.await_line("dataset revision 4")
        ana = connect_once_ready(fresh, "ana")
        time.sleep(5)
        assert one(ana, COUNT) == 500
        assert "That part grants nothing" in as_owner(fresh, "status", command=refused)


def test_a_host_whose_copy_lags_is_served_and_gets_each_policy_until_lag_seconds(fresh):
    copy_dataset("set", "mine")
    fresh.point_policy_at("mine")
    with Service(fresh) as service:
        ana = connect_once_ready(fresh, "ana")
        append("mine")
        service.stop()
        service.start()
        removal = as_owner(fresh, "remove-user", "other", command=run)
        assert (removal.returncode, "has revision 2 of the dataset, and yours is 3" in removal.stderr) == (0, True)
        assert "in force on 1 server" in removal.stdout
        assert one(ana, COUNT) == 500
        copy_dataset("mine", "set", dirs_exist_ok=True)
        wait_until(lambda: one(ana, COUNT) == 510)

        append("mine")
        set_lease(fresh, seconds=3, lag_seconds=1)
        service.await_line("past lag_seconds")
        fresh.await_line("has not renewed the lease")
        wait_until(lambda: "1 instance that confirmed a lock" in as_owner(fresh, "status", command=run).stdout)
        assert "not confirmed" not in as_owner(fresh, "remove-user", "hr", command=run).stderr


def test_two_different_revisions_with_one_number_are_never_both_served(fresh):
    copy_dataset("set", "backup")
    with Service(fresh) as service:
        ana = connect_once_ready(fresh, "ana")
        append()
        service.await_line("dataset revision 3")
        store(people(7), "backup", table="people", append=True)
        copy_dataset("backup", "set", dirs_exist_ok=True)
        service.await_line("is another revision 3 than the one that servers were given")
        assert one(ana, COUNT) == 510
        kill(fresh)
        service.await_line("none of your recent ones")
        ok("forget", at("set"))
        append()
        assert one(connect_once_ready(fresh, "ana"), COUNT) == 517


def test_a_catalog_that_is_not_the_owners_gets_no_keys(fresh):
    copy_dataset("set", "mine")
    fresh.point_policy_at("mine")
    append()
    with Service(fresh) as service:
        service.await_line("none of your recent ones")
        assert Owner(fresh.owner).state.read().instances == {}


def test_an_instance_with_two_addresses_is_unlocked_once(fresh):
    with Service(fresh, fresh.address, fresh.address.replace("127.0.0.1", "localhost")) as service:
        assert one(connect_once_ready(fresh, "ana", fresh.address.replace("127.0.0.1", "localhost")), COUNT) == 500
        assert "already runs" in as_owner(fresh, "serve", fresh.address, *fresh.options, command=refused)
        assert "in force on 1 server" in as_owner(fresh, "unlock")
        assert service.log.count("unlocked instance") == 1


def test_mistakes_are_refused_before_it_starts(tmp_path):
    server = deploy(tmp_path, "native")
    for arguments, message in (
        (["db.example.com"], "HOST:PORT"),
        (["bücher.example:5433"], "ASCII form"),
        ([server.address, "--on-alarm", "no-such-program"], "there is no program"),
        ([server.address, "--on-alarm", "mail 'open"], "balanced quotes"),
        ([server.address, "--on-alarm", "cat >> alarms.txt"], "No shell reads"),
    ):
        assert message in as_owner(server, "serve", *arguments, command=refused)
    assert "is not running" in as_owner(server, "unlock", command=refused)
    assert 'Did you mean "ana"?' in as_owner(server, "remove-user", "anna", command=refused)
    assert "Removed ana" in as_owner(server, "remove-user", "ana")
    (server.owner / "trust.toml").unlink()
    assert "duckseal owner expect" in as_owner(server, "serve", server.address, command=refused)


def test_the_unit_runs_the_same_command_from_anywhere(fresh):
    options = ["--root-ca", "root.pem", "--collateral", "collateral.json", "--on-alarm", "logger -t 'a %b'"]
    ok("owner", "serve", fresh.address, "--unit", *options)
    unit = fresh.owner / "duckseal-owner.service"
    if shutil.which("systemd-analyze"):
        subprocess.run(["systemd-analyze", "verify", unit], check=True)
    command = shlex.split(re.search(r"ExecStart=(.*)", unit.read_text())[1].replace("%%", "%"))
    assert (command[0], command[-2]) == (sys.executable, f"--on-alarm={shutil.which('logger')} -t 'a %b'")
    with subprocess.Popen(command, cwd="/") as service:
        try:
            assert one(connect_once_ready(fresh, "ana"), COUNT) == 500
        finally:
            service.terminate()
    assert service.returncode == 0
    assert json.loads((fresh.owner / "service.json").read_text())["version"] == 1

"""Users with their own keys and several roles, administrators and auditors."""

import dataclasses
import json
import shutil
from pathlib import Path

import psycopg
import pytest

import duckseal
from duckseal.attest import endpoint
from duckseal.base.errors import DucksealError
from duckseal.client import analyst
from duckseal.owner import identities, protocol
from duckseal.owner.policy.rights import Right
from duckseal.owner.revocation.decisions import Revocations
from tests.harness.commands import ok, refused, run
from tests.harness.owner_service import Service, is_cut_off, on_another_machine
from tests.harness.servers import EXPECTED, proxy
from tests.harness.waiting import wait_until


def requested(command, name, *options):
    """Returns the folder of the one who asked, with the owner's answer copied into it."""
    fingerprint = ok("identity", "new", name).split()[-1]
    assert fingerprint in ok("owner", command, name, "--request", f"{name}/request.crt", *options)
    answer = Path("owner", command.removeprefix("add-") + "s", name)
    assert not list(answer.glob("user.[kp]*"))
    return Path(shutil.copytree(answer, name, dirs_exist_ok=True))


def columns(connection):
    return {name for name, *_ in connection.execute("DESCRIBE people")}


def test_a_user_keeps_their_key_and_chooses_among_their_roles(fresh):
    fresh.edit_policy("[roles.hr]", '[roles."night shift\\\\"]\n[roles.unused]\n[roles.hr]')
    folder = requested("add-user", "bea", "--role", "analyst", "--role", "hr", "--role", "night shift\\")
    fresh.unlock()
    trust = {"root_ca": fresh.trust.root_ca, "collateral": fresh.trust.collateral, "autocommit": True}
    first, second, third = (
        duckseal.connect_server(fresh.address, folder, role=role, **trust) for role in (None, "hr", "night shift\\")
    )
    assert columns(second) - columns(first) == {"email"}
    assert third.execute("SHOW TABLES").fetchall() == []
    with pytest.raises(DucksealError, match=r'do not have the role "unused".*analyst, hr'):
        duckseal.connect_server(fresh.address, folder, role="unused", **trust)
    with pytest.raises(psycopg.Error):
        first.execute("SET ROLE hr")
    assert "email" not in columns(first)
    shutil.copytree(folder, "owner/users/bea", dirs_exist_ok=True)
    with proxy(fresh, "--role", "hr", user="bea") as url:
        assert "email" in columns(psycopg.connect(url))

    fresh.edit_policy('"analyst", "hr",', '"analyst",')
    fresh.unlock()
    assert is_cut_off(second)
    assert not is_cut_off(first)
    assert {each["role"] for each in fresh.records() if each.get("user") == "bea"} >= {"analyst", "hr"}
    ok("owner", "remove-user", "bea", *fresh.options)
    assert is_cut_off(first)


def test_only_a_request_is_taken_as_one(fresh):
    ok("identity", "new", "bea")
    assert "has only a request" in refused("owner", "log", "--folder", "bea", fresh.address)
    assert "never overwritten" in refused("identity", "new", "bea")
    for file, problem in (
        ("bea/user.key", "is a private key"),
        ("owner/users/ana/user.crt", "is not a request"),
        ("bea/user.pk8", "is not a request"),
        ("bea", "directory"),
    ):
        assert problem in refused("owner", "add-user", "bea", "--role", "hr", "--request", file)
    assert "[users.bea]" not in Path("owner/policy.toml").read_text()


def test_an_administrator_works_without_the_owners_key_until_removed(fresh):
    bob, elsewhere = requested("add-admin", "bob"), {"env": on_another_machine()}
    assert Path("owner/owner.key").read_bytes() not in [path.read_bytes() for path in bob.rglob("*.key")]

    def as_bob(*words, command=ok):
        return command("owner", *words, "--folder", bob, **elsewhere)

    as_bob("add-user", "new", "--role", "hr")
    as_bob("unlock", fresh.address, *fresh.options)
    assert "email" in columns(analyst.connect(fresh.address, bob / "users/new", fresh.trust))
    assert "does not list, are now shut out: new" in run("owner", "unlock", fresh.address, *fresh.options).stderr
    assert "Only the holder of owner.key" in as_bob("add-admin", "eve", command=refused)
    as_bob("backup", "bob.zip")
    ok("owner", "restore", "bob.zip", "--folder", "bob2", **elsewhere)
    assert "event" in as_bob("log", "--json")

    # A certificate that an administrator signs is a user's, whatever it says.
    Path("eve").mkdir()
    identities.issue(bob, "eve", Path("eve"), None, "auditor")
    with pytest.raises(protocol.Refused), protocol.call(endpoint.look_at(fresh.address), Path("eve")) as line:
        line.list_logs()

    assert "1 server confirmed" in ok("owner", "remove-admin", "bob", fresh.address, *fresh.options)
    for after in (lambda: None, fresh.lock, fresh.unlock):
        after()
        for command in ("unlock", "lock"):
            assert "has removed you" in as_bob(command, fresh.address, *fresh.options, command=refused)
    fresh.stop()
    fresh.start()
    with Service(fresh) as service:
        service.await_line("unlocked")
        assert "has removed you" in as_bob("log", fresh.address, command=refused)
    ok("owner", "add-admin", "bob")


def test_no_record_lets_a_removed_administrator_back_in():
    own, forged, right = Revocations(), Revocations(), Right("staff", "ab" * 32).id
    own.decide(right, is_taken=True)
    forged.merge(own)
    forged.decide(right, is_taken=False)
    own.merge(forged)
    assert own.is_taken(right)


def test_an_auditor_reads_the_logs_and_can_do_nothing_else(fresh):
    fresh.unlock()
    fresh.connect("hr").execute("SELECT email FROM people LIMIT 1")
    fresh.stop()
    fresh.start()
    aud = requested("add-auditor", "aud")
    assert {path.name for path in aud.iterdir()} == {"user.key", "user.pk8", "user.crt", "request.crt", "reader.key"}
    log = ["owner", "log", "--folder", aud, "--json", "--column", "people.email"]
    assert "next unlock" in refused(*log, fresh.address)
    with Service(fresh):
        wait_until(lambda: run(*log, fresh.address).returncode == 0)
    for source in (fresh.address, fresh.home / "audit"):
        assert [json.loads(line)["user"] for line in ok(*log, source).splitlines()] == ["hr"]

    assert "only for `duckseal owner log`" in refused("owner", "lock", fresh.address, "--folder", aud)
    with protocol.call(endpoint.look_at(fresh.address), aud) as line:
        assert line.list_logs().health.policy_hash == ""
        for request in (line.status, line.record, lambda: line.lock("00" * 8)):
            with pytest.raises(protocol.Refused, match="can only read the log"):
                request()
    with pytest.raises(DucksealError, match="Cannot connect"):
        analyst.connect(fresh.address, aud, dataclasses.replace(fresh.trust, measurements=EXPECTED))

    assert "1 server confirmed" in run("owner", "remove-auditor", "aud", *fresh.options).stdout
    assert "has removed you" in refused(*log, fresh.address)
    fresh.stop()
    fresh.start()
    fresh.unlock()
    fresh.connect("hr").execute("SELECT email FROM people LIMIT 2")
    done = run(*log, fresh.home / "audit")
    assert "LIMIT 1" in done.stdout and "LIMIT 2" not in done.stdout
    assert "you have no key for the log" in done.stderr

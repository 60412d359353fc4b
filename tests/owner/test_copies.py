"""A backup or a second copy of the owner's folder gives back nothing that was taken away."""

import shutil
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from duckseal.owner.folder import Owner
from duckseal.owner.machine_copy import MachineCopy
from tests.harness.commands import ok, refused, run
from tests.harness.options import IN_BUCKET
from tests.harness.owner_service import Service, as_owner, connect, connect_once_ready, is_cut_off, on_another_machine
from tests.harness.queries import one
from tests.harness.servers import deploy
from tests.harness.waiting import wait_until

COUNT = "SELECT count(*) FROM people"


def back_up():
    shutil.copytree("owner", "copy", ignore=shutil.ignore_patterns(".*"))  # The service's unfinished files come and go.
    ok("owner", "backup", "owner.zip")


def copy_over():
    shutil.copytree("copy", "owner", dirs_exist_ok=True)


def replace():
    Path("owner").rename("lost")
    time.sleep(0.5)
    shutil.copytree("copy", "owner")


def by_command():
    ok("owner", "restore", "owner.zip")


def forget_on_this_machine():
    shutil.rmtree(MachineCopy.of_owner(Path("copy")).folder)


def from_copy(*arguments, command=ok):
    return command("owner", *arguments, "--folder", "copy", env=on_another_machine())


def columns_of(connection, table):
    return [column.name for column in connection.execute(f"FROM {table} LIMIT 0").description]


@pytest.mark.parametrize("restore", [copy_over, replace, by_command])
@pytest.mark.only_in("slow", restore=copy_over)
@pytest.mark.only_in("slow", restore=replace)
def test_a_folder_is_restored_under_the_service(fresh, restore):
    fresh.add_user("third", "analyst")
    with Service(fresh) as service:
        ana, other = (connect_once_ready(fresh, user) for user in ("ana", "other"))
        back_up()
        as_owner(fresh, "remove-user", "third")
        restore()
        service.await_line("who stay out: third")
        assert "in force on 1 server" in as_owner(fresh, "remove-user", "other")
        assert is_cut_off(other)
        as_owner(fresh, "add-user", "new", "--role", "analyst")
        assert one(connect(fresh, "new"), COUNT) == one(ana, COUNT) == 500
        for removed in ("third", "other"):
            with pytest.raises(psycopg.OperationalError, match="not in the policy"):
                connect(fresh, removed)


@pytest.mark.parametrize("teller", ["the server", "a locked server", "this machine", "the folder"])
@pytest.mark.only_in("slow", teller="a locked server")
@pytest.mark.only_in("slow", teller="this machine")
def test_edits_that_took_something_away_outlast_a_restore_until_the_owner_says_so(fresh, teller):
    fresh.add_user("third", "analyst")
    fresh.unlock()
    back_up()
    fresh.remove_user("other")
    fresh.edit_policy("[users.third]", "[users.third]\nexpires = 2020-01-01")
    fresh.edit_policy('keys = ["pii"]', 'keys = []\nviews.v = "SELECT id FROM secrets"')
    fresh.unlock()
    if teller == "a locked server":
        fresh.lock()
    if "server" not in teller:
        fresh.stop()
        fresh.start()
    if teller != "this machine":
        forget_on_this_machine()
    (by_command if teller == "the folder" else replace)()

    told = refused(*fresh.as_owner("unlock"))
    assert "key pii of role hr" in told and "the later expiry of user third; user other" in told
    assert "is behind" in as_owner(fresh, "check", command=refused)
    hr = fresh.connect("hr")
    assert (hr.execute("SHOW TABLES").fetchall(), "email" in columns_of(hr, "people")) == ([("people",)], False)
    for removed in ("other", "third"):
        with pytest.raises(DucksealError, match="not in the policy"):
            fresh.connect(removed)

    ok(*fresh.as_owner("unlock"), "--grant-again")
    assert "email" in columns_of(hr, "people")
    assert one(fresh.connect("other"), COUNT) == one(fresh.connect("third"), COUNT) == 500


def test_an_edit_in_the_same_copy_gives_a_right_back(fresh):
    path = fresh.owner / "policy.toml"
    text = path.read_text()
    fresh.unlock()
    for _ in range(2):
        fresh.remove_user("other")
        fresh.edit_policy('["*"]', '["people"]')
        fresh.unlock()
        path.write_text(text)
        fresh.unlock()
        assert one(fresh.connect("other"), COUNT) == one(fresh.connect("hr"), "SELECT count(*) FROM secrets") == 500


@pytest.mark.only_in("slow")
def test_a_lock_from_another_copy_stays_until_someone_lifts_it(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server, Service(server) as service:
        connect_once_ready(server, "ana")
        back_up()
        there = [server.address, *server.options]
        assert "wiped its keys" in from_copy("lock", *there)
        service.await_line("lock is in force")
        server.stop()
        server.start()
        time.sleep(2)
        assert Owner(server.owner).health(server.address, server.trust).state == "locked"
        as_owner(server, "unlock")
        assert one(connect(server, "ana"), COUNT) == 500

        from_copy("lock", *there, command=run)
        service.await_line("lock is in force", 2)
        wait_until(lambda: Owner(server.owner).health(server.address, server.trust).has_other_service)
        assert "Lifted the lock" in from_copy("unlock", *there)
        assert one(connect_once_ready(server, "ana"), COUNT) == 500


def test_a_second_copy_takes_away_and_does_not_fight_the_service(fresh):
    with Service(fresh) as service:
        ana, other = (connect_once_ready(fresh, user) for user in ("ana", "other"))
        back_up()
        for name in ("new", "newer"):
            as_owner(fresh, "add-user", name, "--role", "analyst")
        new, newer = connect(fresh, "new"), connect(fresh, "newer")
        for name, session in (("other", other), ("newer", newer)):  # The copy has never heard of the second.
            assert "1 server confirmed" in from_copy("remove-user", name)
            assert is_cut_off(session)
        service.await_line("who stay out: newer, other")
        assert "make all other changes there" in from_copy("unlock", fresh.address, *fresh.options, command=refused)

        Path("beside").mkdir()
        copy = SimpleNamespace(address=fresh.address, options=fresh.options, owner="copy", folder=Path("beside"))
        with Service(copy) as second:
            second.await_line("Stop one of the two")
        assert one(ana, COUNT) == one(new, COUNT) == 500
        with pytest.raises(psycopg.OperationalError, match="not in the policy"):
            connect(fresh, "other")


def test_a_copy_reaches_an_instance_that_has_started_since_it_was_made(fresh):
    shutil.copytree("owner", "before any server")
    with Service(fresh) as service:
        connect_once_ready(fresh, "ana")
        back_up()
        fresh.stop()
        fresh.start()
        ana, other, hr = (connect_once_ready(fresh, user) for user in ("ana", "other", "hr"))
        assert "1 server confirmed" in from_copy("remove-user", "other", *fresh.options, command=run).stdout
        assert "proves nothing" in from_copy("remove-user", "hr", command=refused)
        assert is_cut_off(other) and is_cut_off(hr)
        elsewhere = {"env": on_another_machine() | {"XDG_STATE_HOME": str(Path("third").absolute())}}
        removal = ["owner", "remove-user", "ana", "--folder", "before any server", *fresh.options]
        assert "remove-user ana HOST:PORT" in ok(*removal, **elsewhere)
        assert "1 server confirmed" in ok(*removal[:3], fresh.address, *removal[3:], **elsewhere)
        assert is_cut_off(ana)
        assert "Locked 1 instance" in from_copy("lock", *fresh.options, command=run).stdout
        service.await_line("lock is in force")


@pytest.mark.parametrize("copy_file", [shutil.copy2, shutil.copy])
def test_a_backup_whose_policy_arrives_first_gives_nothing_back(fresh, copy_file):
    with Service(fresh) as service:
        other = connect_once_ready(fresh, "other")
        back_up()
        fresh.remove_user("other")
        wait_until(lambda: is_cut_off(other))
        service.await_line("updated instance")
        copy_file("copy/policy.toml", "owner")
        if copy_file is shutil.copy:  # With a new time on the file, only the rest of the backup tells it from an edit.
            service.await_line("updated instance", 2)
            other = connect(fresh, "other")
            copy_over()
        service.await_line("stay so: user other")
        wait_until(lambda: is_cut_off(other))
        with pytest.raises(psycopg.OperationalError, match="not in the policy"):
            connect(fresh, "other")


def test_a_backup_whose_policy_arrives_last_gives_nothing_back(fresh):
    with Service(fresh) as service:
        connect_once_ready(fresh, "other")
        back_up()
        fresh.remove_user("other")
        service.await_line("updated instance")
        as_owner(fresh, "add-user", "new", "--role", "hr")
        shutil.copy("copy/revocations/record.json", "owner/revocations")
        time.sleep(1.5)
        shutil.copy("copy/policy.toml", "owner")
        service.await_line("stay so: user other")
        with pytest.raises(psycopg.OperationalError, match="not in the policy"):
            connect(fresh, "other")


def test_a_restored_folder_still_reaches_the_servers_that_were_unlocked_since(fresh):
    back_up()
    fresh.unlock()
    ana = fresh.connect("ana")
    replace()
    assert "Locked 1 instance" in as_owner(fresh, "lock")
    assert is_cut_off(ana)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_backup_is_whole_and_private_and_a_restore_loses_nothing(fresh):
    fresh.edit_policy('keys = ["pii"]', 'keys = ["pii"]\nviews.v = "SELECT pseudonym(id) AS p FROM secrets"')
    fresh.unlock()
    back_up()
    ok("owner", "restore", "owner.zip", "--folder", "again")
    assert contents("again") == contents("owner")
    modes = [Path(name).stat().st_mode & 0o077 for name in ("owner.zip", "again", "again/users/ana/user.key")]
    assert modes == [0, 0, 0]

    as_owner(fresh, "add-user", "new", "--role", "hr")
    newer = Path("owner/policy.toml").read_text()
    Path("owner/columns.json").write_text("{")
    Path("owner/owner.key").unlink()
    Path("owner/pseudonym.key").unlink()
    assert "lacks these users: new" in run("owner", "restore", "owner.zip").stderr
    assert contents("again").items() <= contents("owner").items() | contents("copy").items()
    assert [path.read_text() for path in Path("owner/replaced").glob("*/policy.toml")] == [newer]
    assert "checks against" in as_owner(fresh, "check")


def test_slips_with_backups_are_refused(tmp_path):
    deploy(tmp_path, "native")
    back_up()
    good = Path("owner.zip").read_bytes()
    ok("owner", "init", "--folder", "stranger")
    for target, told in (("owner/b.zip", "lost together"), ("keys.toml", "not a backup of this owner")):
        assert told in refused("owner", "backup", target)
    assert IN_BUCKET or "goes to the host" in refused("owner", "backup", "set/people/b.zip")
    assert "not a backup of this owner" in refused("owner", "backup", "owner.zip", "--folder", "stranger")
    assert "nor this owner's folder" in refused("owner", "restore", "owner.zip", "--folder", "stranger")
    Path("owner/audit.key").unlink()
    assert "audit.key" in refused("owner", "backup", "owner.zip")
    assert Path("owner.zip").read_bytes() == good

    with zipfile.ZipFile("escape.zip", "w") as archive:
        names = ("owner.key", "owner.crt", "policy.toml", "../outside")
        listed = ", ".join(f'"{name}": 0' for name in names)
        archive.writestr("duckseal-owner-backup.json", f'{{"version": 1, "made": 0, "files": {{{listed}}}}}')
        for name in names:
            archive.writestr(name, "")
    Path("short.zip").write_bytes(good[:-100])
    Path("flipped.zip").write_bytes(good[:900] + bytes([good[900] ^ 1]) + good[901:])
    for name in ("escape.zip", "short.zip", "flipped.zip", "keys.toml"):
        assert "is damaged" in refused("owner", "restore", name, "--folder", "new")
        assert not Path("new").exists()

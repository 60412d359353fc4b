"""Each module of duckseal/owner/migrations. test_97b82eb.py has the tests of first_column_memory.

stored/c55f49f has the files of stored/97b82eb/owner that commit c55f49f changed: it unlocked a server by hand, took the
key pii from the role analyst and the view pay from the role north, and unlocked it again.
"""

import codecs
import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from duckseal.base import durable
from duckseal.cli import main
from duckseal.owner import leases
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.rights import Right
from duckseal.owner.policy.sql.binder import Binder
from duckseal.owner.revocation.files import RECORD
from tests.harness.commands import ok, refused, run
from tests.harness.mounts import in_private_mounts, on_small_disk
from tests.harness.paths import STORED
from tests.stored.releases import enter_release

FOLDER = Path("owner")
POLICY = FOLDER / "policy.toml"
RETIRED_LINE = (
    'compatibility = "postgresql"  # lists arrive as arrays, and version() is PostgreSQL\'s, as clients expect\n'
)


@pytest.fixture
def released(tmp_path):
    enter_release("97b82eb", tmp_path)


@pytest.fixture
def with_revocations(released):
    shutil.copytree(STORED / "c55f49f/owner", FOLDER, dirs_exist_ok=True)


def migrated(text):
    return text.replace("version = 1", "version = 3").replace(RETIRED_LINE, "")


def copies():
    return [path.read_bytes() for path in (FOLDER / "replaced").glob("policy-*.toml")]


@pytest.mark.parametrize(("release", "told"), [("97b82eb", "7 / 2 is 3"), ("3682012", "lists arrive as arrays")])
def test_the_first_command_migrates_the_policy_and_no_later_one(tmp_path, release, told):
    enter_release(release, tmp_path)
    POLICY.chmod(0o640)
    text, before = POLICY.read_text(), POLICY.stat()
    first = run("owner", "check")
    assert (first.returncode, told in first.stderr) == (0, True)
    assert (POLICY.read_text(), copies()) == (migrated(text), [text.encode()])
    assert (POLICY.stat().st_mtime_ns, POLICY.stat().st_mode) == (before.st_mtime_ns, before.st_mode)
    second = run("owner", "check")
    assert (second.stdout, "analysts" in second.stderr) == (first.stdout, False)


def test_a_new_policy_is_left_alone_and_has_no_such_setting(capsys):
    Owner.create(FOLDER, Path("set"), Path("keys.toml"))
    policy_version.migrate(FOLDER)
    assert (capsys.readouterr().err, copies()) == ("", [])
    POLICY.write_text(f'compatibility = "duckdb"\n{POLICY.read_text()}')
    assert 'line 1: there is no setting "compatibility"' in refused("owner", "check")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: codecs.BOM_UTF16_BE + f"# süd\n{text}".encode("utf-16-be"),
        lambda text: text.replace("version = ", "  'version'=").replace("\n[lease]", "# below\n[lease]").encode(),
    ],
    ids=["CRLF", "BOM", "UTF-16", "layout"],
)
def test_all_other_bytes_stay(released, saved):
    text = POLICY.read_text()
    POLICY.write_bytes(saved(text))
    policy_version.migrate(FOLDER)
    assert POLICY.read_bytes() == saved(migrated(text))


def test_a_linked_policy_without_a_version_and_with_the_other_mode(released, capsys):
    rest = POLICY.read_text().replace("version = 1\n", "").replace(RETIRED_LINE, "")
    Path("linked.toml").write_text(f'compatibility = "duckdb"\n{rest}')
    POLICY.unlink()
    POLICY.symlink_to("../linked.toml")
    policy_version.migrate(FOLDER)
    assert (POLICY.is_symlink(), POLICY.read_text()) == (True, f"version = 3\n{rest}")
    assert "lists arrive as arrays" in capsys.readouterr().err


@pytest.mark.parametrize("steps", [0, 1])
def test_a_migration_that_is_killed_is_repeated(released, capsys, steps):
    text, publish, allowed = POLICY.read_text(), durable.publish, iter(range(steps))
    if (child := os.fork()) == 0:
        durable.publish = lambda *arguments: publish(*arguments) if next(allowed, None) is not None else os._exit(9)
        policy_version.migrate(FOLDER)
        os._exit(0)
    assert (os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), POLICY.read_text()) == (9, text)
    policy_version.migrate(FOLDER)
    assert (POLICY.read_text(), copies()) == (migrated(text), [text.encode()])
    assert "7 / 2 is 3" in capsys.readouterr().err


def test_a_folder_that_cannot_be_written_still_locks_and_removes(released):
    text = POLICY.read_text()
    commands = "duckseal owner lock --folder {0}; echo lock: $?; duckseal owner remove-user ana --folder {0}"
    read_only = in_private_mounts(f"mount -o bind,ro owner owner && {commands.format('owner')}")
    full = on_small_disk("1m", f"cp -r owner disk; cat /dev/zero > disk/rest; {commands.format('disk/owner')}")
    for output in (read_only, full):
        assert all(part in output for part in ("lock: 0", "Removed ana", "could not be migrated yet")), output
    assert POLICY.read_text() == text
    assert Policy.load(FOLDER).users.keys() == {"ana", "north", "partner"}


def test_a_policy_that_is_not_toml_waits_and_keeps_nobody_in(released):
    POLICY.write_text(text := f"{POLICY.read_text()}oops\n")
    assert "Removed ana" in ok("owner", "remove-user", "ana")
    ok("owner", "lock")
    assert (POLICY.read_text(), copies()) == (text, [])


def test_it_waits_for_a_service_that_reads_only_version_1(released, capsys):
    text = POLICY.read_text()
    with durable.locked(FOLDER / leases.FOLDER):
        policy_version.migrate(FOLDER)
    assert (POLICY.read_text(), "Restart it" in capsys.readouterr().err) == (text, True)


def test_a_lock_is_not_reported_while_a_service_of_that_release_would_undo_it(released, capsys):
    with durable.locked(FOLDER / leases.FOLDER):
        assert main(["owner", "lock"]) == main(["owner", "status"]) == 1
    output = capsys.readouterr()
    assert (output.err.count("Stop it"), output.out) == (2, "")
    assert Owner(FOLDER).revoker.lock_id


def withheld():
    return {(right.kind, right.name) for right in Owner(FOLDER).prepare_parts()[0].withheld}


def put_back_the_released_policy():
    shutil.copy(STORED / "97b82eb/owner/policy.toml", POLICY)


def test_a_migration_is_no_edit_that_gives_back(with_revocations):
    put_back_the_released_policy()
    os.utime(POLICY, (1000, 1000))
    digest = Policy.read(FOLDER).digest
    policy_version.migrate(FOLDER)
    assert (len(copies()), Policy.read(FOLDER).digest) == (1, digest)
    assert {("key", "pii"), ("view", "pay")} <= withheld()


def test_a_migration_hides_no_backup_that_is_being_copied_in(with_revocations):
    """The service takes the backup's policy for an edit, until the backup's record arrives."""
    record = (FOLDER / RECORD).read_text()
    put_back_the_released_policy()
    os.utime(POLICY, (2**33, 2**33))
    service = Owner(FOLDER)
    assert Right("key", "analyst", "pii") not in service.prepare_parts()[0].withheld
    policy_version.migrate(FOLDER)
    (FOLDER / RECORD).write_text(record)
    assert Right("key", "analyst", "pii") in service.prepare_parts()[0].withheld


def test_an_old_backup_is_migrated_and_gives_nothing_back(released):
    text = POLICY.read_text()
    ok("owner", "backup", "old.zip")
    withheld()
    policy_version.migrate(FOLDER)
    POLICY.write_text(POLICY.read_text().replace('["pii"]', "[]"))
    withheld()
    assert "7 / 2 is 3" in run("owner", "restore", "old.zip").stderr
    assert (POLICY.read_text(), withheld()) == (migrated(text), {("key", "pii")})


def test_a_policy_keeps_its_revision_and_the_ids_of_its_rights(with_revocations):
    record = json.loads((FOLDER / RECORD).read_text())
    policy_version.migrate(FOLDER)
    owner = Owner(FOLDER)
    with mock.patch.object(Binder, "translate", lambda _, sql: sql):  # A server now gets its views in another form.
        assert owner.state.number(owner.prepare_parts(can_count=False)[0]) == 4
    assert json.loads((FOLDER / RECORD).read_text()) == record
    assert owner.state.number(owner.prepare_parts(can_count=True)[0]) == 5


def test_the_last_good_settings_still_count(with_revocations):
    POLICY.write_text(POLICY.read_text().replace("dataset =", "datset ="))
    assert Policy.read(FOLDER).dataset == FOLDER / "../set"


def test_a_removal_and_a_lock_from_before_the_record_stay_in_force(released):
    (certificate,) = json.loads((FOLDER / "removed.json").read_text())["users"]
    state = json.loads((FOLDER / "state.json").read_text())
    (FOLDER / "state.json").write_text(json.dumps(state | {"is_locked": True}))
    revoker = Owner(FOLDER).revoker
    assert (revoker.restriction().denied, bool(revoker.lock_id)) == ({Right("certificate", certificate).id}, True)

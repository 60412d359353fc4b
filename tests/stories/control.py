"""Steps in which the owner has to stay in control while something else is wrong.

Each checks what must hold meanwhile, and then mends it.
A removed user gets no row, and the steady one is never cut off.
"""

import contextlib
import shutil
from pathlib import Path

import psycopg
import pytest

from duckseal.owner.machine_copy import MachineCopy
from tests.harness.commands import run
from tests.harness.dataset_storage import on_disk
from tests.harness.owner_service import is_cut_off, on_another_machine
from tests.harness.stores import folder_of, settled
from tests.harness.waiting import wait_until
from tests.stories.model import STEADY
from tests.stories.steps import some_role, some_table, step

POLICY = Path("owner/policy.toml")


@step(2)
def back_up(world):
    shutil.rmtree("copy", ignore_errors=True)
    world.owner_succeeds("backup", "owner.zip")
    world.owner_succeeds("restore", "owner.zip", "--folder", "copy")


def _copy_back(world):
    if world.rng.random() < 0.5:
        shutil.rmtree(MachineCopy.of_owner(Path("owner")).folder)
    if world.rng.random() < 0.5:
        Path("owner").rename(f"lost{len(world.told)}")
    shutil.copytree("copy", "owner", dirs_exist_ok=True)


@step(3)
def restore_a_backup(world):
    if not Path("copy").exists():
        return back_up(world)
    since = Path(f"since{len(world.told)}")
    shutil.copytree("owner", since, ignore=shutil.ignore_patterns(".*"))
    if world.rng.random() < 0.5:
        world.owner_succeeds("restore", "owner.zip")
    else:
        _copy_back(world)
    world.unlock()
    world.check_nothing_was_gained()
    # The owner brings back their later users, columns and policy. Nothing in that needs to be granted again.
    for name in ("users", "agreements"):
        if (since / name).exists():
            shutil.copytree(since / name, Path("owner", name), dirs_exist_ok=True)
    for name in ("columns.json", "pseudonym.key", "pseudonym.made", "policy.toml"):
        if (since / name).exists():
            shutil.copy(since / name, "owner")
    return None


@step(1)
def lock_from_another_copy(world):
    if not Path("copy").exists():
        back_up(world)
    session = world.session_of(STEADY)
    command = ["owner", "lock", world.server.address, *world.server.options, "--folder", "copy"]
    assert "wiped its keys" in run(*command, env=on_another_machine()).stdout
    assert is_cut_off(session)
    if world.service:
        wait_until(lambda: "lock is in force" in world.as_owner("status")[1])
    assert world.health().state == "locked"
    world.expect_an_outage()


@step(1)
def let_an_administrator_lock_and_go(world):
    """Before that, they find the steady user's last statement in the log."""
    name = f"admin{len(world.told)}"
    world.owner_succeeds("add-admin", name)
    folder = shutil.move(f"owner/admins/{name}", name)
    world.session_of(STEADY).execute(f"SELECT name AS {name} FROM {STEADY}")
    assert name in world.as_owner("log", world.server.address, "--column", f"{STEADY}.name", "--folder", folder)[1]
    assert (
        "wiped its keys" in world.as_owner("lock", world.server.address, *world.server.options, "--folder", folder)[1]
    )
    world.expect_an_outage()
    assert "1 server confirmed" in world.as_owner("remove-admin", name)[1]
    world.former_admins.append(Path(folder))


SLIPS = [
    ("\nnames =", "\nnmes ="),
    ("statements =", "statments ="),
    ("[roles.low]", "[roles.low]\ntabels = []"),
    ("[roles.high]", '[roles.high]\nviews.broken = "SELECT FORM"'),
    ("[roles.high]", "[roles.high"),
    ('keys = "../keys.toml"', 'keys = "../elsewhere.toml"'),
]


@step(3)
def remove_a_user_in_a_broken_policy(world):
    (name, role), (right, wrong) = some_role(world), world.rng.choice(SLIPS)
    if not role.has_user:
        return
    session, role.has_user = world.session_of(name), False
    world.told.append(f"  {wrong!r}")
    world.server.edit_policy(right, wrong)
    by_command = world.remove_user(name)
    if not by_command and not world.service:
        assert world.unlock() == 1
    wait_until(lambda: is_cut_off(session))
    world.check_nothing_was_gained()
    assert world.as_owner("check")[0] == 1
    world.server.edit_policy(wrong, right)
    if world.users[name] in POLICY.read_text():
        world.server.remove_user(world.users[name])


@step(2)
def lose_a_file(world):
    name, _ = some_table(world)
    with on_disk("set"):
        path = world.rng.choice(sorted(world.files_of(name)))
        path.rename("missing")
    if world.rng.random() < 0.6:
        world.server.lock()
        world.expect_an_outage()
    world.unlock()
    for role in world.model.roles:
        world.check_role(role, may_fail=name)
    with on_disk("set"):
        path.parent.mkdir(parents=True, exist_ok=True)  # In a bucket, a folder goes with its last file.
        Path("missing").rename(path)


@step(2)
def change_a_store(world):
    """The host does it while the server is locked, so that no cache has the blocks."""
    settled(world.server)
    world.server.lock()
    world.expect_an_outage()
    files = sorted(folder_of(world.server).glob("*"), key=lambda path: path.stat().st_size)
    if len(files) < 2:
        return
    one, other = world.rng.sample(files, 2)
    stored = bytearray(one.read_bytes())
    place = world.rng.randrange(len(stored))
    stored[place] ^= 1
    one.write_bytes(world.rng.choice([stored, stored[:place], other.read_bytes()]))
    world.unlock()

    def is_all_there():
        for role in world.model.roles:
            world.check_role(role)
        return True

    def has_recovered():
        with contextlib.suppress(psycopg.Error):
            return is_all_there() and settled(world.server) is not None and is_all_there()
        return False

    wait_until(has_recovered)


@step(2)
def be_greedy(world):
    """The connections stay, with all that they were given, until their role loses something or the story ends."""
    name, role = some_role(world)
    if not role.has_user:
        return
    for _ in range(2):
        greedy = world.open_greedy_connection(name)
        greedy.execute("DECLARE held CURSOR WITH HOLD FOR SELECT 1")
        with pytest.raises(psycopg.OperationalError) as refusal:
            for number in range(200):
                greedy.execute(f"SET VARIABLE v{number} = repeat(repeat('x', 10000), 500)")
        assert refusal.value.sqlstate.startswith("53")

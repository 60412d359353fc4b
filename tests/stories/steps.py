"""Each step does one thing that an owner or a host might, and says in the model what should come of it."""

import copy
import os
import shutil
import signal

import pyarrow.csv
import pyarrow.parquet
import pytest

import duckseal
from tests.harness.dataset_storage import at, copy_dataset, on_disk
from tests.harness.waiting import wait_until
from tests.stories.model import STEADY, Table, View, new_rows

# All steps, and those that need no server.
STEPS, DATASET_STEPS = [], []
COLUMNS = ["name", "email", "e_mail", "salary", "ssn", "note"]


def step(weight, *, on_dataset=False):
    def add(function):
        STEPS.extend([function] * weight)
        DATASET_STEPS.extend([function] * weight * on_dataset)
        return function

    return add


def some_table(world):
    return world.rng.choice(sorted(each for each in world.model.tables.items() if each[0] != STEADY))


def some_days(world):
    return world.rng.choices([1, 2, 3], k=world.rng.randint(1, 4))


def encrypt(world, name, batch, *options):
    """The command, with the rows in a file of some format."""
    ending = world.rng.choice(["csv", "parquet"])
    write = pyarrow.csv.write_csv if ending == "csv" else pyarrow.parquet.write_table
    write(batch, f"feed.{ending}")
    return ["encrypt", f"feed.{ending}", at("set"), "--table", name, *options]


def maybe_keep_old(world):
    if world.rng.random() < 0.7:
        return []
    return [world.rng.choice(["--keep-old", "--keep-days=1"])]


def commit(world, command, change, kills=0.15):
    """Sometimes the command is killed first. That leaves the old tables or the new, and a second run finishes it."""
    before = world.expected_tables()
    change()
    if world.rng.random() < kills:
        world.is_killed(*command)
        assert world.stored_tables() in (before, world.expected_tables())
        if command[0] == "alter" and world.stored_tables() != before:  # Its columns are gone. Any change tidies up.
            command = [*command[:3], f"--table-comment={len(world.told)}"]
    world.succeeds(*command)


def todays_columns(world, table):
    """A feed loses columns, and gains others."""
    columns = [name for name in table.columns if world.rng.random() < 0.85]
    absent = [name for name in COLUMNS if name not in table.columns]
    if absent and (not columns or world.rng.random() < 0.4):
        columns.append(world.rng.choice(absent))
    return columns or table.columns[:1]


def decide_on_new_columns(world, table, columns, command):
    """Returns the options, and the keys that they give. Without them, the command has to be refused."""
    new = [name for name in columns if name not in table.columns and name not in table.keys]
    if not new or not table.keys:
        return [], {}
    world.is_refused(*command, naming="--no-column-key")
    (column,) = new
    if key := world.rng.choice(["pii", "finance", None]):
        return ["--column-key", f"{world.model.key_ids[key]}={column}"], {column: key}
    return ["--no-column-key", column], {}


# Changes to the dataset


def create_the_steady_table(world):
    table = world.model.tables[STEADY] = Table([], [], False)
    table.add(batch := new_rows(STEADY, ["name"], [1, 2]))
    world.succeeds(*encrypt(world, STEADY, batch, "--key", world.model.footer_key))


@step(2, on_dataset=True)
def create_table(world):
    free = sorted({"a", "b", "c"} - world.model.tables.keys())
    if not free:
        return
    rng, name = world.rng, free[0]
    columns = rng.sample(COLUMNS, 3)
    keys = {column: rng.choice(["pii", "finance"]) for column in columns[: rng.randrange(3)]}
    table = world.model.tables[name] = Table([], [], rng.random() < 0.5, keys)
    table.add(batch := new_rows(name, columns, some_days(world)))
    options = [f"--column-key={world.model.key_ids[key]}={column}" for column, key in keys.items()]
    options += ["--partition-by", "day"] * table.is_partitioned
    world.succeeds(*encrypt(world, name, batch, "--key", world.model.footer_key, *options))


@step(4, on_dataset=True)
def append(world):
    name, table = some_table(world)
    batch = new_rows(name, columns := todays_columns(world, table), some_days(world))
    command = encrypt(world, name, batch, "--append")
    options, keys = decide_on_new_columns(world, table, columns, command)

    def change():
        table.add(batch)
        table.keys |= keys
        table.last_batch = batch

    commit(world, command + options, change)


@step(2, on_dataset=True)
def append_again(world):
    name, table = some_table(world)
    if table.last_batch is not None:
        world.succeeds(*encrypt(world, name, table.last_batch, "--append"))


@step(3, on_dataset=True)
def overwrite(world):
    name, table = some_table(world)
    batch = new_rows(name, columns := todays_columns(world, table), days := some_days(world))
    command = encrypt(world, name, batch, "--overwrite", *["--partition-by", "day"] * table.is_partitioned)
    options, keys = decide_on_new_columns(world, table, columns, command)
    keeps_other_days = False
    if table.is_partitioned and not table.days <= set(days):
        world.is_refused(*command, *options, naming="--replace-partitions")
        keeps_other_days = world.rng.random() < 0.6
        options.append("--replace-partitions" if keeps_other_days else "--replace-table")

    def change():
        table.rows = [row for row in table.rows if keeps_other_days and row["day"] not in days]
        table.columns = table.columns if keeps_other_days else []
        table.add(batch)
        table.keys |= keys
        table.last_batch = None

    commit(world, command + options + maybe_keep_old(world), change)


@step(2, on_dataset=True)
def rekey(world):
    name, table = some_table(world)
    column = world.rng.choice(table.columns)
    if column in table.keys and world.rng.random() < 0.5:
        del table.keys[column]
        option = ["--drop-column-key", column]
    else:
        table.keys[column] = world.rng.choice(["pii", "finance"])
        option = ["--column-key", f"{world.model.key_ids[table.keys[column]]}={column}"]
    if not (keeping := maybe_keep_old(world)):
        world.forget_the_past(name)
    world.succeeds("rekey", at("set"), name, *option, *keeping)


@step(2, on_dataset=True)
def rotate(world):
    model = world.model
    which = world.rng.choice(["footer", *sorted(model.keys_in_use())])
    old = model.key_ids.get(which, model.footer_key)
    new = f"{which}{int(old.removeprefix(which)) + 1}"

    def change():
        model.retired.append(old)
        if which == "footer":
            model.footer_key = new
        else:
            model.key_ids[which] = new

    commit(world, ["keys", "rotate", at("set"), "--from", old, "--to", new], change)


@step(1, on_dataset=True)
def drop(world):
    if len(world.model.tables) > 2:
        name, _ = some_table(world)
        del world.model.tables[name]
        world.succeeds("drop", at("set"), name, *maybe_keep_old(world))


@step(1, on_dataset=True)
def copy_by_query(world):
    """The copy has the keys of the columns that it takes."""
    (name, table), free = some_table(world), sorted({"a", "b", "c"} - world.model.tables.keys())
    if free:
        keys = {column: key for column, key in table.keys.items() if column in table.columns}
        world.model.tables[free[0]] = Table(list(table.columns), copy.deepcopy(table.rows), False, keys)
        with duckseal.connect("keys.toml", dataset=at("set")) as con:
            duckseal.encrypt(con.sql(f"FROM {name}"), at("set"), table=free[0], keys="keys.toml")


@step(3, on_dataset=True)
def push_to_another_host(world):
    """Any number of changes lie between two pushes. One that is killed leaves the old tables or the new."""
    if world.mirrored and world.rng.random() < 0.3:
        world.is_killed("push", at("set"), at("mirror"))
        assert world.stored_tables("mirror") in (world.mirrored, world.expected_tables())
    world.succeeds("push", at("set"), at("mirror"))
    world.mirrored = world.stored_tables("mirror")
    assert world.mirrored == world.expected_tables()


# Slips, and the host's doings


@step(1, on_dataset=True)
def overwrite_with_nothing(world):
    name, table = some_table(world)
    nothing = new_rows(name, table.columns, [1]).slice(0, 0)
    world.is_refused(*encrypt(world, name, nothing, "--overwrite"), naming="--allow-empty")


@step(1, on_dataset=True)
def use_a_retired_key(world):
    name, table = some_table(world)
    if world.model.retired:
        how = ["--key", world.rng.choice(world.model.retired), world.rng.choice(["--append", "--replace-table"])]
        world.is_refused(*encrypt(world, name, new_rows(name, table.columns, [1]), *how), naming="rotated away")


@step(1, on_dataset=True)
def name_the_tables_folder(world):
    name, table = some_table(world)
    command = encrypt(world, name, new_rows(name, table.columns, [1]), "--append", "--key", world.model.footer_key)
    command[2] = at(f"set/{name}")
    world.is_refused(*command, naming="inside the dataset")


@step(1, on_dataset=True)
def overwrite_from_an_outdated_relation(world):
    name, table = some_table(world)
    with duckseal.connect("keys.toml", dataset=at("set")) as con:
        relation = con.sql(f"FROM {name}")
        table.add(batch := new_rows(name, table.columns, [2]))
        world.succeeds(*encrypt(world, name, batch, "--append"))
        with pytest.raises(duckseal.DucksealError, match="has changed"):
            duckseal.encrypt(relation, at("set"), table=name, keys="keys.toml", replace_table=True)


@step(1, on_dataset=True)
def roll_back(world):
    def move(source, target):
        with on_disk(target):
            shutil.rmtree(target, ignore_errors=True)
        copy_dataset(source, target)

    move("set", "earlier")
    name, table = some_table(world)
    table.add(batch := new_rows(name, table.columns, [3]))
    world.succeeds(*encrypt(world, name, batch, "--append"))
    world.succeeds("push", at("set"), at("latest"))
    world.is_refused("push", at("earlier"), at("latest"), naming="swapped")
    move("earlier", "set")
    world.is_refused(*encrypt(world, name, new_rows(name, table.columns, [1]), "--append"), naming="rolled back")
    move("latest", "set")


# The policy and the server


def some_role(world):
    return world.rng.choice(sorted(each for each in world.model.roles.items() if each[0] != STEADY))


@step(4)
def grant_or_take_away(world):
    rng, (_, role) = world.rng, some_role(world)
    names = sorted(world.model.tables)
    role.tables = {"*"} if rng.random() < 0.4 else set(rng.sample(names, rng.randint(0, len(names))))
    role.keys = {key for key in sorted(world.model.keys_in_use()) if rng.random() < 0.4}


@step(2)
def write_or_remove_a_view(world):
    (_, role), (name, table) = some_role(world), some_table(world)
    if role.views and world.rng.random() < 0.3:
        role.views.popitem()
    else:
        hidden = world.rng.choice(table.columns)
        role.views[f"v{len(world.told)}"] = View(name, hidden)


@step(3)
def remove_or_add_a_user(world):
    name, role = some_role(world)
    role.has_user = not role.has_user
    (world.add_user if role.has_user else world.remove_user)(name)


@step(1)
def restart(world):
    world.expect_an_outage()
    if world.rng.random() < 0.5:
        world.server.lock()
    else:
        os.kill(world.server.pid, signal.SIGKILL)
        world.server.stop()
        world.start_process()


@step(3)
def agree_or_withdraw(world):
    if world.neighbour and world.rng.random() < 0.8:
        world.neighbour.agree(some_table(world)[0])
    elif world.neighbour:
        world.neighbour.withdraw()


@step(1)
def have_the_neighbour_lock(world):
    """The story's owner does nothing, and is served again."""
    if world.neighbour:
        world.expect_an_outage()
        world.neighbour.party.lock()
        wait_until(lambda: world.health().is_whole)
        for role in world.model.roles:
            world.check_role(role)
        world.neighbour.party.unlock()

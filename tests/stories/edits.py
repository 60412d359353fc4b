"""Steps that correct, erase, compact and restore a table's rows."""

import copy
from pathlib import Path

import pyarrow as pa

from tests.harness.dataset_storage import at, on_disk
from tests.harness.datasets import stored_catalog
from tests.harness.marks import places_with
from tests.stories.model import STEADY, marks_in, new_rows
from tests.stories.steps import commit, encrypt, maybe_keep_old, some_days, some_table, step

KILLS = 0.3


def _some_rows(world, table):
    """Never all."""
    return world.rng.sample(table.rows, world.rng.randint(0, min(3, len(table.rows) - 1)))


def _deleting(world, name, table, *options):
    gone = _some_rows(world, table)

    def change():
        table.rows = [row for row in table.rows if row not in gone]
        table.last_batch = None

    ids = ", ".join(str(row["id"]) for row in gone) or "-1"
    commit(world, ["delete", at("set"), name, "--where", f"id IN ({ids})", *options], change, KILLS)
    return gone


@step(3, on_dataset=True)
def delete(world):
    _deleting(world, *some_table(world), *maybe_keep_old(world))


@step(2, on_dataset=True)
def erase(world):
    name, table = some_table(world)
    if not (gone := _deleting(world, name, table, "--erase")):
        return
    world.forget_the_past(name)
    # A copy of the table, or a query's result, is another table.
    in_others = marks_in([each.rows for each in world.model.tables.values()])
    for mark in sorted(marks_in(gone))[:1]:
        with on_disk("set"):
            places = [Path(place).parts for place in places_with(mark, "set")]
        assert not [place for place in places if name in place]
        assert mark in in_others or ("_duckseal_catalog",) not in places


@step(3, on_dataset=True)
def merge(world):
    """Its rows may move to another day, and may have only some of the columns."""
    name, table = some_table(world)
    known = [row["id"] for row in _some_rows(world, table)]
    columns = world.rng.sample(table.columns, world.rng.randint(1, len(table.columns)))
    batch = new_rows(name, columns, world.rng.choices([1, 2, 3], k=len(known) + 1))
    batch = batch.set_column(0, "id", pa.array([*known, batch["id"][-1].as_py()], pa.int64()))

    def change():
        by_id = {row["id"]: row for row in table.rows}
        table.rows = list((by_id | {row["id"]: by_id.get(row["id"], {}) | row for row in batch.to_pylist()}).values())
        table.last_batch = None

    twice = pa.concat_tables([batch, batch.slice(0, 1)])
    world.is_refused(*encrypt(world, name, twice, "--merge-on", "id"), naming="2 rows with id")
    commit(world, encrypt(world, name, batch, "--merge-on", "id", *maybe_keep_old(world)), change, KILLS)


@step(2, on_dataset=True)
def replace_a_day(world):
    (name, table), days = some_table(world), some_days(world)
    option = f"--replace-where=day = {days[0]}"
    if len(set(days)) > 1:
        world.is_refused(*encrypt(world, name, new_rows(name, table.columns, days), option), naming="does not hold")
    batch = new_rows(name, table.columns, days[:1] * len(days))

    def change():
        table.rows = [row for row in table.rows if row["day"] != days[0]] + batch.to_pylist()
        table.last_batch = None

    commit(world, encrypt(world, name, batch, option), change, KILLS)


@step(3, on_dataset=True)
def alter(world):
    name, table = some_table(world)
    column, new = world.rng.choice(table.columns), f"renamed{len(world.told)}"
    is_dropped = len(table.columns) > 1 and world.rng.random() < 0.4

    def change():
        names = {each: new if each == column else each for each in table.shown_columns}
        if is_dropped:
            del names[column]
        elif column in table.keys:
            table.keys[new] = table.keys[column]
        table.rows = [{names[each]: value for each, value in row.items() if each in names} for row in table.rows]
        table.columns, table.last_batch = list(names.values())[2:], None

    option = f"--drop-column={column}" if is_dropped else f"--rename={column}={new}"
    command = ["alter", at("set"), name, option, "--comment=day=Of the visit"]
    if is_dropped and any(term.column == column for term in stored_catalog().tables[name].order):
        world.is_refused(*command, naming="--no-order")
        command.append("--order-by=day")
    commit(world, command, change, KILLS)


@step(2, on_dataset=True)
def compact(world):
    name, table = some_table(world)
    how = world.rng.choice([[], [name], [name, "--order-by", world.rng.choice(table.shown_columns)]])
    if how[2:] and how[2] in table.keys:
        world.is_refused("compact", at("set"), *how, naming="a key of its own")
    else:
        commit(world, ["compact", at("set"), *how], lambda: None, KILLS)


@step(2, on_dataset=True)
def declare_an_order(world):
    name, table = some_table(world)
    columns = world.rng.sample(table.shown_columns, world.rng.randrange(3))
    command = ["alter", at("set"), name, f"--order-by={','.join(columns)}" if columns else "--no-order"]
    if table.keys.keys() & columns:
        world.is_refused(*command, naming="a key of its own")
    else:
        commit(world, command, lambda: None, KILLS)


@step(4, on_dataset=True)
def restore(world):
    """Also a table that was dropped. No column has less of a key than it had then, or has now."""
    name = world.rng.choice(sorted(world.past.keys() - {STEADY}))
    revision, then = world.rng.choice(list(world.past[name].items()))
    assert world.stored_tables(revision=revision)[name] == sorted(then.shown(), key=lambda row: row["id"])
    keyed = {*then.keys, *(world.model.tables[name].keys if name in world.model.tables else ())}
    table = copy.deepcopy(then)
    command = ["restore", at("set"), name, "--revision", revision]
    commit(world, command, lambda: world.model.tables.update({name: table}), KILLS)
    stored = stored_catalog().tables[name].column_keys
    table.keys, table.last_batch = {column: key.rstrip("0123456789") for column, key in stored.items()}, None
    assert table.keys.keys() >= keyed
    assert set(stored.values()) <= set(world.model.key_ids.values())


@step(1, on_dataset=True)
def vacuum(world):
    commit(world, ["vacuum", at("set")], world.past.clear, KILLS)

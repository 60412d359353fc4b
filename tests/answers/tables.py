"""Random tables, in a stock DuckDB's memory. A table comes in loads, each of which a writer stores in one go."""

from dataclasses import dataclass

import pyarrow as pa

from tests.answers.kinds import FLOATS, KINDS, PARTITION_KINDS, WIDENINGS, Kind


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    # The SQL of the values that it is filled from.
    values: list[str]


@dataclass(frozen=True)
class Load:
    # Its name in the stock DuckDB.
    relation: str
    columns: list[Column]
    # The columns that are wider than in the earlier loads.
    widened: list[Column]


@dataclass(frozen=True)
class Table:
    """It also has the column `id`, which numbers the rows."""

    name: str
    columns: list[Column]
    loads: list[Load]
    partition: Column | None
    # The columns under the key `pii`.
    keyed: list[str]

    @property
    def names(self):
        return ["id", *(column.name for column in self.columns)]

    @property
    def has_gained_a_zone(self):
        return any("TIME ZONE" in column.kind.type for load in self.loads for column in load.widened)

    def __str__(self):
        loads = "".join(
            f"\n  load: {', '.join(f'{c.name} {c.kind.type}' for c in each.columns)}" for each in self.loads
        )
        return f"{self.name}, partitioned by {self.partition and self.partition.name}, with keys on {self.keyed}{loads}"


def _column(rng, name, kind, counts=(1, 2, 3, 8, 20)):
    return Column(name, kind, [kind.literal(rng) for _ in range(rng.choice(counts))])


def _choices(rng, column, rows):
    """For each row, the number of its value. Runs of one value give pages and row groups narrow statistics."""
    nulls = rng.choice([0, 0, 0, 0, 0.1, 0.1, 0.9, 1])
    numbers = rng.sample(range(len(column.values)), rng.randint(1, len(column.values)))
    choices = [-1 if rng.random() < nulls else rng.choice(numbers) for _ in range(rows)]
    if rng.random() < 0.5:
        choices.sort()
    return pa.array([None if number < 0 else number + 1 for number in choices], pa.int64())


def _fill(rng, stock, load, ids):
    choices = {column.name: _choices(rng, column, len(ids)) for column in load.columns}
    stock.register("choices", pa.table({"id": pa.array(ids, pa.int64()), **choices}))
    cells = (f"[{', '.join(column.values)}][{column.name}] AS {column.name}" for column in load.columns)
    stock.execute(f"CREATE TABLE {load.relation} AS SELECT id, {', '.join(cells)} FROM choices")
    stock.unregister("choices")


def random_table(rng, stock, name, writer):
    """Makes the table and its loads in `stock`, with only what the writer can store."""
    kinds = [kind for each, kind in KINDS.items() if each in writer.kinds]
    floats = [kind for each, kind in FLOATS.items() if each in writer.kinds] or kinds
    chosen = [*rng.choices(kinds, k=rng.randint(2, 6)), rng.choice(floats)]
    rng.shuffle(chosen)
    columns = {f"c{number}": _column(rng, f"c{number}", kind) for number, kind in enumerate(chosen)}
    keyed = rng.sample(list(columns), rng.choice([0, 0, 1, 2]))

    widenings = [pair for pair in WIDENINGS if set(pair) <= writer.kinds]
    wider = None
    if widenings and rng.random() < 0.4:
        columns["wide"], wider = (_column(rng, "wide", KINDS[kind]) for kind in rng.choice(widenings))
    partition = None
    if writer.can_partition and rng.random() < 0.3:
        choices = PARTITION_KINDS if "text" in writer.kinds else PARTITION_KINDS[:-1]
        partition = columns["folder"] = _column(rng, "folder", rng.choice(choices), (1, 2, 3))

    loads, next_id = [], 0
    for number in range(rng.choice([1, 1, 1, 2, 3])):
        widened, lacking = [], None
        if number and wider and rng.random() < 0.7:
            columns["wide"], widened, wider = wider, [wider], None
        if number and rng.random() < 0.3:
            columns[f"new{number}"] = _column(rng, f"new{number}", rng.choice(kinds))
            keyed += [f"new{number}"] if keyed else []
        if number and rng.random() < 0.2:
            lacking = f"c{rng.randrange(len(chosen))}"
        loads.append(Load(f"{name}_{number}", [each for each in columns.values() if each.name != lacking], widened))
        rows = max(rng.choice([0, 1, 3, 3, 40, 40, 300, 300, 300, 4500]), writer.fewest_rows)
        ids = range(next_id, next_id := next_id + min(rows, writer.most_rows))
        _fill(rng, stock, loads[-1], ids)

    declared = (f"{column.name} {column.kind.stored_type}" for column in columns.values())
    stock.execute(f"CREATE TABLE {name} (id BIGINT, {', '.join(declared)})")
    for load in loads:
        stock.execute(f"INSERT INTO {name} BY NAME FROM {load.relation}")
    return Table(name, list(columns.values()), loads, partition, keyed)

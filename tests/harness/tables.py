"""Tables to test with."""

import pyarrow as pa


def people(count=500, start=0):
    ids = range(start, start + count)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "region": [("north", "south", "east")[i % 3] for i in ids],
            "email": [None if i % 11 == 0 else f"user{i:06}@example.test" for i in ids],
            "salary": [1000.5 + i for i in ids],
        }
    )


def rows_of(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def random_table(rng):
    count = rng.choice([0, 1, 700, 5000])

    def column(make, kind):
        nulls = rng.choice([0, 0.3, 1])
        return pa.array([None if rng.random() < nulls else make() for _ in range(count)], kind)

    return pa.table(
        {
            "id": pa.array(range(count), pa.int64()),
            "flag": column(lambda: rng.random() < 0.5, pa.bool_()),
            "word": column(lambda: rng.choice(["a", "bb", "ccc"]), pa.string()),
            "blob": column(lambda: rng.randbytes(rng.randrange(300)), pa.binary()),
            "list": column(lambda: [rng.randrange(9) for _ in range(rng.randrange(4))], pa.list_(pa.int32())),
            "pair": column(
                lambda: {"x": rng.random(), "y": None}, pa.struct([("x", pa.float64()), ("y", pa.string())])
            ),
        }
    )

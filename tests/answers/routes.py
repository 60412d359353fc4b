"""The ways in which a query reaches a stored table.

A route takes the `Cases`, and any fixtures that it names after them. It yields the `Answers` that it got.
"""

import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import duckdb
import psycopg
import tomlkit

import duckseal
from duckseal.base.quoting import sql_string
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from duckseal.storage import bucket as buckets
from scripts.loopback.s3_server import BUCKET
from tests.answers.cases import SET_ZONE, Answers
from tests.answers.edits import edit
from tests.harness import clean_room
from tests.harness.commands import run
from tests.harness.servers import Deployment
from tests.harness.stores import blocks, is_on_parquet, settled
from tests.harness.views import unlock

ROUTES = {}
# Columns of an owner's view, as PostgreSQL has them written, and as DuckDB gives the same.
COMPUTED = {
    "band": ("id / 10 * 10", "id // 10 * 10"),
    "quarter": ("round((id + 0.02) / 4, 2)", "(id * 25 + 1) * 0.01"),
    "eighth": ("id / 8.0", "id * 0.125"),
    "label": ("to_char(id, 'FM000000')", "printf('%06d', id)"),
    "month": ("to_char(DATE '2026-01-01' + id::int, 'YYYY-MM')", "strftime(DATE '2026-01-01' + id::int, '%Y-%m')"),
}


def route(function):
    ROUTES[function.__name__] = function
    return function


def _ask(connection, queries):
    answers = {}
    connection.execute(SET_ZONE)
    for query in queries:
        try:
            answers[query] = connection.execute(query).fetchall()
        except duckdb.InternalException as error:  # The database is of no use afterwards.
            raise AssertionError(f"The table's name has the seed, in {query:.2000}") from error
        except (duckdb.Error, psycopg.Error) as error:
            answers[query] = str(error)
    return answers


def _ask_all(connection, cases):
    with connection:
        for case in cases:
            yield Answers(case, _ask(connection, case.queries))


@route
def files(cases):
    """By their paths, so without the catalog."""
    connection = duckseal.connect(cases.keys)
    connection.execute("SET parquet_metadata_cache = true")  # DuckDB then counts several files by their footers too.
    # Only a catalog says that the times in a table's earlier files are in UTC.
    chosen = [case for case in cases if not case.table.has_gained_a_zone]
    for case in chosen:
        table, folder = case.table, cases.dataset / case.table.name
        if table.partition:
            options = f", hive_types = {{{table.partition.name}: {sql_string(table.partition.kind.type)}}}"
        else:
            options = ""
        options += ", union_by_name = true" if len(table.loads) > 1 else ""
        scan = f"read_parquet({sql_string(folder / '**/*.parquet')}{options})"
        connection.execute(f"CREATE VIEW {table.name} AS FROM {scan}")
    yield from _ask_all(connection, chosen)


@route
def dataset(cases):
    yield from _ask_all(duckseal.connect(cases.keys, dataset=cases.dataset), cases)


@route
def catalog_without_ranges(cases):
    """As the first release stored it."""
    folder, ring = shutil.copytree(cases.dataset, cases.folder / "without_ranges"), KeyRing(cases.keys)
    stored = catalog.load(cases.dataset, ring)[0]
    for name, table in stored.tables.items():
        stored.tables[name] = replace(table, files=tuple(replace(file, ranges=None) for file in table.files))
    (folder / catalog.NAME).write_bytes(stored.sealed(ring))
    yield from _ask_all(duckseal.connect(cases.keys, dataset=folder), cases)


@route
def edited(cases):
    """After changes that together only delete some rows: from the files, and from stores that have followed."""
    folder = shutil.copytree(cases.dataset, cases.folder / "edited")
    following = duckseal.connect(cases.keys, dataset=folder, resident="*", config={"temp_directory": "spill"})
    staying = {case.seed: edit(case, folder, cases.dataset, cases.keys) for case in cases}
    assert following.execute(f"PRAGMA duckseal_open_dataset({sql_string(folder)}, '', false)").fetchall() == []
    with following, duckseal.connect(cases.keys, dataset=folder) as connection:
        for case in cases:
            as_text = ", ".join(f"{name}::VARCHAR" for name in case.table.names)
            whole = f"SELECT {as_text} FROM {case.table.name} ORDER BY id"
            yield Answers(case, _ask(connection, [*case.queries, whole]), staying[case.seed])
            yield Answers(case, _ask(following, [*case.queries[::4], whole]), staying[case.seed])


@route
def resident(cases):
    """From stores that an earlier connection has left."""
    options = {"dataset": cases.dataset, "resident": "*", "config": {"temp_directory": "spill"}}
    duckseal.connect(cases.keys, **options).close()
    loaded = blocks("spill/stores")
    connection = duckseal.connect(cases.keys, **options)
    assert blocks("spill/stores") == loaded != []
    assert not any(is_on_parquet(connection, case.table.name) for case in cases)
    yield from _ask_all(connection, cases)


@route
def bucket(cases, minio):
    with mock.patch.dict(os.environ, minio.environment()):
        store, prefix = buckets.named("s3", BUCKET), cases.folder.relative_to(cases.folder.anchor)
        for path in filter(Path.is_file, cases.dataset.rglob("*")):
            store.put(str(prefix / path.relative_to(cases.dataset)), path.read_bytes())
        yield from _ask_all(duckseal.connect(cases.keys, dataset=f"s3://{BUCKET}/{prefix}"), cases)


@route
def shell(cases):
    """Each query's rows go to a file of their own, as lists, since two columns may have one name."""
    queries = [query for case in cases for query in case.queries]
    lines = [f"{SET_ZONE};", ".mode json"]
    for number, query in enumerate(queries):
        lines += [f".once answer{number}.json", f"SELECT [*COLUMNS(*)] AS cells FROM ({query});"]
    done = run("sql", "--keys", cases.keys, "--dataset", cases.dataset, "-no-init", input="\n".join(lines))

    def answer(query):
        path = Path(f"answer{queries.index(query)}.json")
        text = path.read_text() if path.exists() else ""
        return [tuple(row["cells"]) for row in json.loads(text)] if text else done.stderr

    for case in cases:
        yield Answers(case, {query: answer(query) for query in case.queries})


@contextmanager
def serving(cases, runtime):
    """Each role has a user of its name."""
    folder = cases.folder / runtime
    folder.mkdir()
    server = Deployment(folder, runtime, cases.dataset, cases.keys)
    names = [case.table.name for case in cases]
    views = {
        case.table.name: f"SELECT {', '.join(case.table.names)} FROM {case.table.name} WHERE {case.view_condition}"
        for case in cases
    }
    computed = ", ".join(f"{written} AS {name}" for name, (written, _) in COMPUTED.items())
    views |= {f"{name}_computed": f"SELECT id, {computed} FROM {name}" for name in names}
    tables = catalog.load(cases.dataset, KeyRing(cases.keys))[0].tables.values()
    keys = {key for table in tables for key in table.column_keys.values()}
    roles = {
        "whole": {"tables": names, "keys": sorted(keys)},
        "keyless": {"tables": names, "keys": sorted(keys - {"pii"})},
        "viewer": {"views": views},
    }
    policy = server.owner / "policy.toml"
    policy.write_text(tomlkit.dumps(tomlkit.parse(policy.read_text()).unwrap() | {"roles": roles}))
    for role in roles:
        server.add_user(role, role)
    with server.running():
        unlock(server)
        yield server


@route
def server(cases, native_server):
    yield from _ask_all(native_server.connect("whole"), cases)


@route
def gramine(cases, gramine_server):
    yield from _ask_all(gramine_server.connect("whole"), cases)


@route
def hidden_columns(cases, native_server):
    with native_server.connect("keyless") as connection:
        for case in cases:
            yield Answers(case, _ask(connection, case.queries_without(case.table.keyed)))


@route
def view(cases, native_server):
    with native_server.connect("viewer") as connection:
        for case in cases:
            yield Answers(case, _ask(connection, case.queries), case.view_condition)


@route
def computed_view(cases, native_server):
    """Each query of the view stands for one that computes its column from the table."""
    with native_server.connect("viewer") as connection:
        for case in cases:
            answers, table = {}, case.table.name
            for name, (_, in_duckdb) in COMPUTED.items():
                shape = (
                    "SELECT x, count(*), min(id) FROM (SELECT id, {} AS x FROM {}) GROUP BY x ORDER BY x DESC LIMIT 40"
                )
                (found,) = _ask(connection, [shape.format(name, f"{table}_computed")]).values()
                answers[shape.format(in_duckdb, table)] = found
            yield Answers(case, answers)


@route
def agreement(cases):
    """Each view joins a table to another party's list of its ids. Every other table is pinned."""
    (folder := cases.folder / "room").mkdir()
    with duckseal.connect(cases.keys, dataset=cases.dataset) as connection:
        every_id = " UNION ".join(f"SELECT id FROM {case.table.name}" for case in cases)
        other = clean_room.Party(folder / "other", {"ids": connection.sql(every_id).to_arrow_table()})
    server = Deployment(folder, "native", cases.dataset, cases.keys, other=other)
    recipient, files = clean_room.new_identity(server, "rita"), {}
    for case in cases:
        name, names = case.table.name, case.table.names
        sql = f"SELECT {', '.join(names)} FROM home.{name} JOIN other.ids USING (id) WHERE {case.view_condition}"
        columns = {server: [f"{name}.{column}" for column in names], other: ["ids.id"]}
        views, pinned = tomlkit.dumps({"views": {name: sql}}), ("home", "other") * (case.seed % 2)
        files[case.seed] = clean_room.draft(recipient, columns, views, pinned, name=f"of_{case.seed}")
        for party in (server, other):
            clean_room.approve(party, files[case.seed])
    with server.running():
        server.unlock()
        other.unlock()
        for case in cases:
            with clean_room.once_served(server, files[case.seed], recipient) as connection:
                yield Answers(case, _ask(connection, case.queries), case.view_condition)


@route
def shards(cases, native_server):
    """Together they have each row once. Each answers a share of the queries, as a table of its own rows would."""
    with native_server.connect("whole") as connection:
        for case in cases:
            name, count, seen = case.table.name, 2 + case.seed % 3, []
            for number in range(count):
                connection.execute(f"SET duckseal_shard = '{name} {number}/{count}'")
                ids = [id for (id,) in connection.execute(f"SELECT id FROM {name}")]
                where = f"id IN (SELECT unnest(CAST('{ids}' AS BIGINT[])))"
                yield Answers(case, _ask(connection, case.queries[number::count]), where)
                seen += ids
            yield Answers(case, {f"SELECT id FROM {name} ORDER BY id": [(id,) for id in sorted(seen)]})


@route
def reopened(cases, native_server):
    """From the stores that a server has chosen, and opens again after a lock. It is last, as they stay."""
    native_server.choose_resident()
    unlock(native_server)
    for user in ("whole", "keyless"):
        with native_server.connect(user) as connection:
            for case in cases:
                connection.execute(f"FROM {case.table.name} LIMIT 1")
    settled(native_server)
    native_server.lock()
    unlock(native_server)
    assert {each.files_read for each in settled(native_server).values()} == {0}
    yield from _ask_all(native_server.connect("whole"), cases)
    yield from hidden_columns(cases, native_server)
    yield from view(cases, native_server)

"""A role that lacks the key of a field gets the other fields, and `owner check` says just that."""

import re

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import duckseal
from duckseal.base.quoting import shown_name, sql_name
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from duckseal.owner.folder import Owner
from tests.harness.commands import ok
from tests.harness.dataset_storage import at, located, on_disk
from tests.harness.datasets import store
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.options import seeds
from tests.harness.pyarrow_files import arrow_write
from tests.harness.servers import Deployment
from tests.harness.waiting import wait_until
from tests.server.nested_tables import NestedTable

# pyarrow names a key for every column, so the plain ones have "footer".
ROLES = {"none": ["footer"], "some": ["footer", "pii"]}
STAFF = pa.table({"id": [1, 2, 3], "s": [{"name": "a", "ssn": "1"}, None, {"name": None, "ssn": "3"}]})


def deploy(folder, roles):
    server = Deployment(folder, "native", folder / "set", folder / "keys.toml")
    listed = (f'[roles.{role}]\ntables = ["*"]\nkeys = {keys}\n' for role, keys in roles.items())
    policy = server.owner / "policy.toml"
    policy.write_text(policy.read_text().partition("[roles.analyst]")[0] + "\n".join(listed))
    for role in roles:
        server.add_user(role, role)
    return server


def checked(server):
    """By role and table, the columns that `owner check` prints. It wraps lines, so spaces do not count."""
    found = {}
    for role, text in re.findall(r"(?ms)^role (\w+):(.*?)\n\n", ok("owner", "check", "--folder", server.owner)):
        for table, columns in re.findall(r"table (\w+), with all its rows\n +columns:(.*(?:\n {6}.*)*)", text):
            found[role, table] = "".join(columns.split())
    return found


def types_of(connection, relation):
    return [tuple(row[:2]) for row in connection.execute(f"DESCRIBE FROM {relation}").fetchall()]


def as_checked(types):
    return "".join(",".join(f"{shown_name(name)} {kind}" for name, kind in types).split())


def rows_of(connection, relation):
    return connection.execute(f"SELECT TRY_CAST(COLUMNS(*) AS VARCHAR) FROM {relation} t ORDER BY t.id").fetchall()


def files_of(folder, table):
    current, _ = catalog.load(located(folder / "set"), KeyRing(folder / "keys.toml"))
    return [f"read_parquet('duckseal://{current.id}/{table}/{file.path}')" for file in current.tables[table].files]


def answer_or_error(connection, sql):
    try:
        return str(connection.execute(sql).fetchall())
    except psycopg.Error as error:
        return str(error)


def make_resident(server):
    server.edit_policy("resident = []", 'resident = ["*"]')
    server.unlock()
    owner = Owner(server.owner)
    (instance,) = owner.state.read().instances
    wait_until(lambda: not any(each.is_loading for each in owner.resident_tables(instance)))


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    keys, tables = write_keys(folder / "keys.toml", KEYS), [NestedTable(seed) for seed in seeds(9)]
    for table in tables:
        table.store(folder / "set", keys)
    with deploy(folder, ROLES).running() as server:
        server.unlock()
        yield server, tables


def each_role_and_table(server, tables):
    """With a stock DuckDB that has the plaintext, less the fields that the role is not to see."""
    plain = duckdb.connect()
    for role, keys in ROLES.items():
        with server.connect(role) as connection:
            for table in tables:
                plain.register(table.name, table.seen_with(keys))
                yield role, table, connection, plain


def test_owner_check_the_server_and_the_plaintext_agree(drawn):
    printed = checked(drawn[0])
    for role, table, connection, plain in each_role_and_table(*drawn):
        name, types = table.name, types_of(connection, table.name)
        assert types == types_of(plain, name), (role, name)
        assert printed[role, name] == as_checked(types), (role, name)
        assert rows_of(connection, name) == rows_of(plain, name), (role, name)


def numbers_in(members, outer=()):
    for member in members:
        path = (*outer, sql_name(member.name))
        if pa.types.is_struct(member.type):
            yield from numbers_in(member.type, path)
        elif member.type in (pa.int64(), pa.float64()):
            yield ".".join(path)


def test_each_field_keeps_its_own_statistics(drawn):
    for role, table, connection, plain in each_role_and_table(*drawn):
        for number in numbers_in(table.seen_with(ROLES[role]).schema):
            bounds = f"SELECT min({number}), max({number}) FROM {table.name}"
            for sql in (bounds, f"{bounds} WHERE {number} > 200", f"{bounds} WHERE {number} < 50"):
                assert connection.execute(sql).fetchall() == plain.execute(sql).fetchall(), (role, sql)


def test_shards_have_the_same_fields(drawn):
    for role, table, connection, plain in each_role_and_table(*drawn):
        rows = []
        for index in range(3):
            connection.execute(f"SET duckseal_shard = '{table.name} {index}/3'")
            assert types_of(connection, table.name) == types_of(plain, table.name), (role, table.name)
            rows += rows_of(connection, table.name)
        assert sorted(rows, key=lambda row: int(row[0])) == rows_of(plain, table.name), (role, table.name)


def test_no_file_catalog_or_error_names_a_hidden_field(drawn):
    searched = 0
    for role, table, connection, _ in each_role_and_table(*drawn):
        probes = [f"FROM duckdb_columns() WHERE table_name = '{table.name}'", f"EXPLAIN ANALYZE FROM {table.name}"]
        for relation in (table.name, *files_of(drawn[0].folder, table.name)):
            connection.execute(f"FROM {relation}")
            probes += [f"DESCRIBE FROM {relation}", f"SELECT stats(COLUMNS(*)) FROM {relation}"]
            probes += [f"SELECT f0 FROM {relation}", f"SELECT COLUMNS(*)::DATE FROM {relation}"]
        said = " ".join(answer_or_error(connection, sql) for sql in probes).lower()
        hidden = {name.lower().partition("x")[0] + "x" for name in table.names_hidden_with(ROLES[role])}
        assert not [name for name in hidden if name in said], (role, table.name)
        searched += len(hidden)
    assert searched


def test_resident_tables_have_the_same_fields(drawn):
    make_resident(drawn[0])
    for role, table, connection, plain in each_role_and_table(*drawn):
        assert "PARQUET" not in answer_or_error(connection, f"EXPLAIN FROM {table.name}").upper()
        assert types_of(connection, table.name) == types_of(plain, table.name), (role, table.name)
        assert rows_of(connection, table.name) == rows_of(plain, table.name), (role, table.name)


@pytest.mark.parametrize("is_resident", [False, True])
def test_a_role_that_loses_a_field_loses_its_sessions(tmp_path, keys, is_resident):
    store(STAFF, column_keys={"pii": ["s.ssn"]})
    with deploy(tmp_path, {"hr": ["pii"]}).running() as server:
        make_resident(server) if is_resident else server.unlock()
        session = server.connect("hr")
        store(pa.table({"id": [4], "s": [{"name": "d", "ssn": "4", "age": 9}]}), append=True, no_column_keys="s.age")
        server.unlock()
        assert session.execute("SELECT count(s.ssn), sum(s.age) FROM t").fetchall() == [(3, 9)]

        for take_away, left in [
            (lambda: server.edit_policy("['pii']", "[]"), 'STRUCT("name" VARCHAR, age BIGINT)'),
            # The files are new, so only the type tells of this loss.
            (lambda: ok("rekey", at("set"), "t", "--keys", keys, "--column-key", "pii=s.name"), "STRUCT(age BIGINT)"),
        ]:
            take_away()
            server.unlock()
            with pytest.raises(psycopg.OperationalError):
                session.execute("SELECT 1")
            session = server.connect("hr")
            assert types_of(session, "t") == [("id", "BIGINT"), ("s", left)]
            assert session.execute("SELECT count(*), sum(s.age) FROM t").fetchall() == [(4, 9)]
        session.close()


def test_a_preview_has_the_other_fields_and_a_shell_locks_the_keyed_one(tmp_path, keys):
    store(STAFF, column_keys={"pii": ["s.ssn"]})
    owner = deploy(tmp_path, {"analyst": []}).owner
    shown = ok("owner", "preview", "--role", "analyst", "--folder", owner, "-c", "SELECT s::VARCHAR FROM t")
    assert "{'name': a}" in shown

    shell = duckseal.connect(write_keys("some.toml", {"footer": KEYS["footer"]}), dataset=at("set"))
    assert shell.execute("SELECT s.name FROM t ORDER BY id").fetchall() == [("a",), (None,), (None,)]
    with pytest.raises(duckdb.Error, match=r'column "s\.ssn" is locked'):
        shell.execute("SELECT s FROM t").fetchall()


def test_what_a_path_with_dots_hides(tmp_path, keys):
    store(pa.table({"a": [1], "a.b": [2]}), table="dots", column_keys={"pii": ["a.b"]})
    # The appended file has all of the list under the key of its field.
    listed = pa.table({"id": [1], "l": [[{"name": "a", "ssn": "1"}]]})
    with on_disk("set"), duckseal.connect(keys) as connection:
        (tmp_path / "set/mixed").mkdir()
        connection.execute("SET duckseal_write_keys = 'footer; pii: l.list.element.ssn'")
        connection.execute("COPY listed TO 'set/mixed/0.parquet'")
    ok("adopt", at("set"), "--keys", keys)
    store(listed, table="mixed", append=True)
    with deploy(tmp_path, {"analyst": []}).running() as server:
        server.unlock()
        assert checked(server) == {("analyst", "dots"): "aBIGINT", ("analyst", "mixed"): "idBIGINT"}
        with server.connect("analyst") as analyst:
            assert analyst.execute("FROM dots, mixed").fetchall() == [(1, 1), (1, 1)]


def test_the_other_fields_keep_their_types(tmp_path, keys):
    others = """d: 1.5::DECIMAL(9, 2), z: TIMESTAMPTZ '2020-01-01 00:00Z', j: '[1]'::JSON, a: [1, 2]::INTEGER[2],
        "select": MAP {1.5: [UUID '00000000-0000-0000-0000-000000000001']}"""
    source = duckdb.connect()
    for number in (1, 2.5):  # The second file widens a field, so the catalog gives the types.
        rows = source.sql(f"SELECT {int(number)} AS id, {{ssn: 'x', n: {number}, {others}, w: {{y: 1}}}} AS s")
        store(rows, append=True, column_keys={"pii": ["s.ssn", "s.w"]})
    whole = duckseal.connect(keys, dataset=at("set"))
    rest = "(SELECT id, struct_pack(*COLUMNS(* EXCLUDE (id, ssn, w))) AS s FROM (SELECT id, s.* FROM t))"
    with deploy(tmp_path, {"analyst": []}).running() as server:
        server.unlock()
        with server.connect("analyst") as analyst:
            assert types_of(analyst, "t") == types_of(whole, rest)
            assert checked(server)["analyst", "t"] == as_checked(types_of(whole, rest))
            for connection in (analyst, whole):
                connection.execute("SET TimeZone = 'UTC'")
            assert rows_of(analyst, "t") == rows_of(whole, rest)


def with_a_list_of_two_levels(table):
    """As parquet-avro writes a list of structs. pyarrow cannot, so two elements of its schema are made one."""
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream, store_schema=False)
    whole = stream.getvalue().to_pybytes()
    start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    footer = whole[start:-8]
    for old, new in [(b"\x04list\x15\x02\0\x35\0\x18\x07element", b"\x05array"), (b"\x19\x6c\x35", b"\x19\x5c\x35")]:
        assert footer.count(old) == 1
        footer = footer.replace(old, new)
    return whole[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1"


def test_a_list_of_two_levels_stays_one_of_structs(tmp_path, keys):
    kind = pa.list_(pa.field("element", STAFF["s"].type, nullable=False))
    lists = pa.array([[{"name": "a", "ssn": "1"}, {"name": None, "ssn": "2"}], [], None], kind)
    (tmp_path / "plain.parquet").write_bytes(with_a_list_of_two_levels(pa.table({"l": lists})))
    ring = KeyRing(keys)
    ring.prepare_for_writing(["footer", "pii"])
    with on_disk("set"):
        (tmp_path / "set/t").mkdir(parents=True)
        request = {"path": "plain.parquet", "target": "set/t/0.parquet", "write_keys": "footer; pii: l.array.ssn"}
        ring.binding.call("encrypt", request | {"threads": 1}, "Cannot encrypt")
    ok("adopt", at("set"), "--keys", keys)
    with deploy(tmp_path, {"analyst": []}).running() as server:
        server.unlock()
        with server.connect("analyst") as analyst:
            assert checked(server)["analyst", "t"] == as_checked(types_of(analyst, "t")) == 'lSTRUCT("name"VARCHAR)[]'
            rows = analyst.execute("SELECT l::VARCHAR FROM t").fetchall()
            assert rows == [("[{'name': a}, {'name': NULL}]",), ("[]",), (None,)]


def test_a_view_reads_a_list_whose_fields_have_different_keys(tmp_path, keys):
    listed = pa.table({"l": [[{"name": "a", "ssn": "1"}]]})
    with on_disk("set"):
        arrow_write(listed, "set/t/0.parquet", {"footer": ["l.list.element.name"], "pii": ["l.list.element.ssn"]})
    ok("adopt", at("set"), "--keys", keys)
    server = deploy(tmp_path, {"analyst": []})
    with (server.owner / "policy.toml").open("a") as policy:
        policy.write('[roles.analyst.views]\nv = "SELECT l[1].name AS name FROM t"\n')
    assert "name VARCHAR" in ok("owner", "check", "--folder", server.owner)

"""The settings duckseal_shard and duckseal_revision, with which several servers share one query."""

import os

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from duckseal.base.quoting import sql_string
from tests.harness.dataset_storage import on_disk
from tests.harness.replicas import Replicas
from tests.harness.tables import people, rows_of
from tests.harness.waiting import wait_until

ROWS = 600
LAYOUTS = ["files", "groups", "partitioned", "resident", "widened"]


def store_in_groups(replicas, table, rows, group_rows):
    source = replicas.folder / f"{table}.parquet"
    pq.write_table(rows, source, row_group_size=group_rows)
    replicas.store(table, source)


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    """Each of the LAYOUTS has the same people. The user `ben` may read only `groups`."""
    with Replicas(tmp_path_factory.mktemp("shards")) as replicas:
        for start, count in ((0, 50), (50, 250), (300, 1), (301, 299)):
            replicas.store("files", people(count, start), column_keys={"pii": ["email"]}, append=start > 0)
        store_in_groups(replicas, "groups", people(ROWS), 50)
        store_in_groups(replicas, "resident", people(ROWS), 70)
        replicas.store("partitioned", people(ROWS), partition_by="region")
        replicas.store("widened", people(300))
        replicas.store("widened", people(300, 300).append_column("extra", pa.array([1] * 300)), append=True)
        replicas.store("empty", people(ROWS).slice(0, 0))
        replicas.store("a b", people(3))
        store_in_groups(replicas, "noise", pa.table({"bytes": [os.urandom(1000) for _ in range(4000)]}), 250)
        replicas.start(1)
        (server,) = replicas.members
        server.edit_policy("resident = []", 'resident = ["resident"]')
        server.edit_policy("[roles.analyst]", '[roles.narrow]\ntables = ["groups"]\n\n[roles.analyst]')
        server.add_user("ben", "narrow")
        server.unlock()
        with server.connect("ana") as connection:
            wait_until(lambda: is_resident(connection, "resident"))
        yield replicas


@pytest.fixture
def ana(replicas):
    with replicas.members[0].connect("ana") as connection:
        yield connection


def rows(connection, query, **options):
    return connection.execute(query, **options).fetchall()


def count(connection, table, **options):
    return rows(connection, f"SELECT count(*) FROM {table}", **options)[0][0]


def is_resident(connection, table):
    return "PARQUET" not in str(rows(connection, f"EXPLAIN FROM {table}")).upper()


def set_shard(connection, text):
    connection.execute(f"SET duckseal_shard = {sql_string(text)}")


def by_shard(connection, table, shards, query, **options):
    answers = []
    for shard in range(shards):
        set_shard(connection, f"{table} {shard}/{shards}")
        answers.append(rows(connection, query, **options))
    connection.execute("RESET duckseal_shard")
    return answers


def together(answers):
    return sorted(row for answer in answers for row in answer)


def refusal(connection, *statements):
    with pytest.raises(psycopg.Error) as raised:
        for statement in statements:
            connection.execute(statement)
    return raised.value.sqlstate, raised.value.diag.message_primary


@pytest.mark.parametrize("shards", [1, 2, 3, 7, 29])
@pytest.mark.parametrize("table", LAYOUTS)
def test_shards_have_each_row_once(ana, table, shards):
    parts = by_shard(ana, table, shards, f"SELECT id, region, salary FROM {table}")
    assert together(parts) == rows_of(people(ROWS).drop_columns("email"))
    assert (shards == 1) == (max(map(len, parts)) == ROWS)
    # DuckDB answers these from the footers, where it can.
    totals = by_shard(ana, table, shards, f"SELECT count(*), min(id), max(id) FROM {table}")
    ids = [[row[0] for row in part] for part in parts]
    assert totals == [[(len(each), min(each, default=None), max(each, default=None))] for each in ids]


def test_shards_are_as_even_as_row_groups_allow(ana):
    assert by_shard(ana, "groups", 4, "SELECT count(*) FROM groups") == [[(150,)]] * 4
    assert together(by_shard(ana, "groups", 24, "SELECT count(*) FROM groups")) == [(0,)] * 12 + [(50,)] * 12


@pytest.mark.parametrize("table", [*LAYOUTS, "empty"])
def test_every_shard_has_the_tables_columns_even_without_rows(ana, table):
    whole = rows(ana, f"DESCRIBE {table}")
    assert by_shard(ana, table, 16, f"DESCRIBE {table}") == [whole] * 16
    assert len(together(by_shard(ana, table, 16, f"FROM {table}"))) == count(ana, table)


def test_a_filter_on_a_partition_applies_within_the_shard(ana):
    query = "SELECT id FROM partitioned WHERE region = 'south'"
    assert together(by_shard(ana, "partitioned", 5, query)) == [(id,) for id in range(1, ROWS, 3)]


@pytest.mark.parametrize("other", ["groups", "resident"])
def test_the_other_tables_of_a_join_stay_whole(ana, other):
    query = f"SELECT a.id, b.id FROM files a JOIN {other} b ON a.id + b.id = {ROWS - 1}"
    assert together(by_shard(ana, "files", 3, query)) == [(id, ROWS - 1 - id) for id in range(ROWS)]


def test_every_mention_of_the_table_means_the_shard(ana):
    ana.execute("CREATE TEMP VIEW earlier AS FROM groups")
    set_shard(ana, "GROUPS 1/4")
    assert [count(ana, name) for name in ("public.groups", "earlier", "groups a, groups b")] == [150, 150, 150 * 150]
    assert together(by_shard(ana, "a b", 2, 'SELECT count(*) FROM "a b"')) == [(0,), (3,)]


def test_a_shard_decrypts_only_its_share(replicas, ana):
    with on_disk(replicas.dataset):
        size = sum(path.stat().st_size for path in (replicas.dataset / "noise").rglob("*.parquet"))
    for shard in range(4):
        before = replicas.bytes_decrypted()
        set_shard(ana, f"noise {shard}/4")
        ana.execute("SELECT max(md5(bytes)) FROM noise")
        assert replicas.bytes_decrypted() - before == pytest.approx(size / 4, rel=0.05)


@pytest.mark.parametrize(
    "value",
    ["groups", "0/2", "groups 2/2", "groups 0/0", "groups -1/2", "groups 1", "groups 1/2/3", f"groups 0/{2**32 + 2}"],
)
def test_a_bad_shard_is_refused_and_changes_nothing(ana, value):
    set_shard(ana, "groups 0/4")
    state, message = refusal(ana, f"SET duckseal_shard = '{value}'")
    assert (state, "as in 'orders 0/4'" in message, count(ana, "groups")) == ("22023", True, 150)


@pytest.mark.parametrize("value", ["-1", "1.5", "'latest'", f"'{2**64}'"])
def test_a_bad_revision_is_refused(ana, value):
    assert refusal(ana, f"SET duckseal_revision = {value}")[0] == "22023"


def test_a_mistyped_table_never_gives_the_whole_answer(ana):
    state, message = refusal(ana, "SET duckseal_shard = 'gruops 0/2'", "FROM groups")
    assert (state, '"gruops"' in message) == ("42P01", True)


def test_to_a_role_a_table_that_it_lacks_is_like_one_that_does_not_exist(replicas):
    def refusals(table):
        with replicas.members[0].connect("ben") as ben:
            found = [
                refusal(ben, f"SET duckseal_shard = '{table} 0/2'", "FROM groups"),
                refusal(ben, f"SET duckseal_shard = '{table} 0/2'", f"FROM {table}"),
                refusal(ben, "RESET duckseal_shard", "SET duckseal_revision = 1", f"FROM {table}"),
            ]
        return [(state, message.partition("\n")[0].replace(table, "?"), message) for state, message in found]

    lacking, unknown = refusals("files"), refusals("filez")
    assert [each[:2] for each in lacking] == [each[:2] for each in unknown]
    assert {(state, "files" in message) for state, _, message in unknown} == {("42P01", False)}


def test_a_shard_has_only_the_roles_columns(ana):
    set_shard(ana, "files 1/2")
    assert [column.name for column in ana.execute("FROM files").description] == ["id", "region", "salary"]
    assert refusal(ana, "SELECT email FROM files")[0] == "42703"


@pytest.mark.parametrize("table", ["groups", "resident"])
def test_a_prepared_statement_follows_the_shard(ana, table):
    query = f"SELECT id FROM {table}"
    expected = by_shard(ana, table, 3, query, prepare=False)
    ana.execute(f"PREPARE mine AS {query}")
    assert count(ana, table, prepare=True) == ROWS
    assert by_shard(ana, table, 3, query, prepare=True) == expected
    assert by_shard(ana, table, 3, "EXECUTE mine", prepare=False) == expected
    assert len(rows(ana, query, prepare=True)) == len(rows(ana, "EXECUTE mine")) == ROWS


@pytest.mark.parametrize("reset", ["RESET duckseal_shard", "RESET ALL", "DISCARD ALL", "SET duckseal_shard = ''"])
def test_a_reset_brings_back_the_whole_table(ana, reset):
    set_shard(ana, "groups 0/4")
    assert (rows(ana, "SHOW duckseal_shard"), count(ana, "groups")) == ([("groups 0/4",)], 150)
    ana.execute(reset)
    assert (rows(ana, "SHOW duckseal_shard"), count(ana, "groups")) == ([("",)], ROWS)


def test_a_shard_follows_transactions_like_any_setting(ana):
    with ana.transaction():
        assert count(ana, "groups") == ROWS
        ana.execute("SET LOCAL duckseal_shard = 'groups 0/4'")
        assert count(ana, "groups") == 150
    assert count(ana, "groups") == ROWS
    with ana.transaction():
        set_shard(ana, "groups 0/2")
        with ana.transaction(force_rollback=True):
            set_shard(ana, "groups 0/3")
            assert count(ana, "groups") == 200
    assert count(ana, "groups") == 300


def test_an_open_cursor_keeps_its_shard(ana):
    with ana.transaction():
        set_shard(ana, "groups 0/4")
        ana.execute("DECLARE mine CURSOR FOR SELECT id FROM groups")
        first = rows(ana, "FETCH 10 FROM mine")
        set_shard(ana, "groups 1/2")
        assert count(ana, "groups") == 300
        assert together([first, rows(ana, "FETCH ALL FROM mine")]) == [(id,) for id in range(150)]


def test_a_shard_can_be_given_at_connection_and_is_that_connections_alone(replicas, ana):
    with replicas.members[0].connect("ana", options=r"-c duckseal_shard=groups\ 3/4") as other:
        assert (count(other, "groups"), count(ana, "groups")) == (150, ROWS)


def test_a_pinned_revision_outlasts_an_append_but_not_a_replacement(replicas, ana):
    def seen():
        shards = by_shard(ana, "changing", 3, "SELECT id FROM changing")
        return rows(ana, "SELECT duckseal_revision()")[0][0], count(ana, "changing", prepare=True), shards

    pinned = replicas.store("changing", people(10))
    replicas.unlock()
    before = seen()
    assert before[:2] == (pinned, 10)

    appended = replicas.store("changing", people(30, 10), append=True)
    assert refusal(ana, f"SET duckseal_revision = {appended}", "FROM changing")[0] == "57P03"
    replicas.unlock()
    ana.execute(f"SET duckseal_revision = {appended}")
    revision, total, shards = seen()
    assert (revision, total, together(shards)) == (appended, 40, [(id,) for id in range(40)])
    ana.execute(f"SET duckseal_revision = {pinned}")
    assert seen() == before

    replaced = replicas.store("changing", people(5), overwrite=True)
    replicas.unlock()
    state, message = refusal(ana, "FROM changing")
    assert (state, f"revision {replaced}" in message, count(ana, "groups")) == ("72000", True, ROWS)
    ana.execute("RESET duckseal_revision")
    assert seen()[:2] == (replaced, 5)


def test_a_table_cannot_be_read_from_before_it_was_made(ana):
    assert refusal(ana, "SET duckseal_revision = 1", "FROM groups")[0] == "72000"
    assert count(ana, "files") == 50


def test_a_transactions_shards_are_of_one_revision(replicas, ana):
    replicas.store("growing", people(10))
    replicas.unlock()
    with ana.transaction():
        assert count(ana, "growing") == 10
        replicas.store("growing", people(10, 10), append=True)
        replicas.unlock()
        assert len(together(by_shard(ana, "growing", 2, "FROM growing"))) == 10
    assert len(together(by_shard(ana, "growing", 2, "FROM growing"))) == 20


def test_a_pin_leaves_out_what_a_resident_table_has_gained(tmp_path):
    with Replicas(tmp_path) as replicas:
        pinned = replicas.store("t", people(10))
        replicas.store("t", people(10, 10), append=True)
        replicas.start(1)
        (server,) = replicas.members
        server.edit_policy("resident = []", 'resident = ["t"]')
        server.unlock()
        with server.connect("ana") as ana:
            wait_until(lambda: is_resident(ana, "t"))
            ana.execute(f"SET duckseal_revision = {pinned}")
            assert count(ana, "t") == 10

"""No value loses its key, and no retired key comes back, unless the owner says so."""

import shutil
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import duckseal
from duckseal.base.errors import DucksealError
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at, on_disk
from tests.harness.datasets import parquet, rows, store
from tests.harness.master_keys import only
from tests.harness.pyarrow_files import arrow_write
from tests.harness.tables import people

pytestmark = [pytest.mark.any_storage, pytest.mark.usefixtures("keys")]
PII = {"pii": ["email"]}


def is_locked(column, dataset="set"):
    try:
        duckseal.connect(only("footer"), dataset=at(dataset)).execute(f"SELECT {column} FROM t").fetchall()
    except duckdb.IOException as error:
        assert "is locked" in str(error)
        return True
    return False


@pytest.mark.parametrize("how", ["append", "overwrite"])
def test_a_renamed_column_needs_a_decision(how):
    store(pa.table({"id": [1], "email": ["a"]}), column_keys=PII)
    renamed = pa.table({"ID": [2], "e_mail": ["b"], "note, short": ["c"]})
    with pytest.raises(DucksealError, match=r"""KEY='e_mail,"note, short"'.*--no-column-key"""):
        store(renamed, **{how: True})
    with pytest.raises(DucksealError, match='new "note, short"'):
        store(renamed, column_keys={"pii": ["e_mail"]}, **{how: True})
    assert rows() == [(1, "a")]
    for number in (2, 3):  # A nightly job keeps its options.
        renamed = renamed.set_column(0, "ID", [[number]])
        store(renamed, column_keys={"pii": ["e_mail"]}, no_column_keys=["note, short"], **{how: True})
    assert is_locked("e_mail") and not is_locked('"note, short"')
    with pytest.raises(DucksealError, match="--drop-column-key"):
        store(renamed, no_column_keys=["e_mail"], **{how: True})


@pytest.mark.parametrize(
    ("later", "named"),
    [
        ({"s": [{"x": 1, "ssn": "b"}]}, "s.ssn"),
        ({"items": [[{"x": 1, "ssn": "b"}]]}, "items"),
        ({"home.street": ["b"]}, "home.street"),
        ({"id": [{"ssn": "b"}]}, "id.ssn"),
    ],
)
def test_so_does_a_new_field_at_any_depth(later, named):
    first = {"id": [1], "home": [{"street": "a"}], "s": [{"x": 1}], "items": [[{"x": 1}]]}
    store(pa.table(first), column_keys={"pii": ["home"]})
    store(pa.table(first | {"home": [{"street": "a", "zip": 1}]}), overwrite=True)
    with pytest.raises(DucksealError, match=f'new "{named}"'):
        store(pa.table(first | later), overwrite=True)


def test_and_so_does_one_in_a_single_file():
    one = {"destination": "a.parquet", "table": None}
    store(pa.table({"id": [1], "email": ["a"]}), column_keys=PII, **one)
    with pytest.raises(DucksealError, match='new "e_mail"'):
        store(pa.table({"id": [1], "e_mail": ["a"]}), overwrite=True, **one)
    with pytest.raises(DucksealError, match="cannot be seen"):
        store(pa.table({"id": [1], "email": ["a"]}), overwrite=True, keys=only("finance"), key="finance", **one)
    assert store(pa.table({"id": [1], "email": ["b"]}), overwrite=True, key=None, **one).column_keys == {"email": "pii"}


def test_a_table_without_column_keys_takes_new_columns():
    store(pa.table({"id": [1]}))
    store(pa.table({"id": [2], "more": ["a"]}), append=True)
    assert rows() == [(1, None), (2, "a")]


def test_an_encrypted_sources_keys_are_carried_over():
    table = pa.table({"id": [1], "email": ["a"], "tags": [["b"]], "s": [{"x": 1, "y": 2}]})
    with on_disk("in"):
        arrow_write(table, "in/a.parquet", {"footer": ["id", "s.y"], "pii": ["email", "tags.list.element", "s.x"]})
    source = at("in/a.parquet")
    assert store(source).column_keys == {"email": "pii", "tags": "pii", "s.x": "pii"}
    assert [is_locked(column) for column in ("id", "email", "tags", "s.x", "s.y")] == [False, True, True, True, False]
    chosen = store(source, "other", column_keys={"finance": ["email"]}, no_column_keys="tags", drop_column_keys="s")
    assert chosen.column_keys == {"email": "finance"}
    with pytest.raises(DucksealError, match=r'"tags" has the key "pii" in the source.*rekey'):
        store(source, "other", append=True)


def test_files_that_disagree_on_a_key_need_a_decision():
    with on_disk("in"):
        for key in ("pii", "finance"):
            arrow_write(people(2), f"in/{key}.parquet", {"footer": ["id", "region", "salary"], key: ["email"]})
    with pytest.raises(DucksealError, match="several keys"):
        store(at("in"))


@pytest.mark.folder_only("SQL names the file by its path")
def test_a_relation_hands_on_the_keys_of_what_it_reads():
    store(people(3), column_keys=PII)
    con = duckseal.connect("keys.toml", dataset="set")
    for number, source in enumerate(["t", "'set/t/*.parquet'"]):
        assert store(con.sql(f"FROM {source}"), f"copy{number}").column_keys == {"email": "pii"}
        with pytest.raises(DucksealError, match='may show their values in "contact"'):
            store(con.sql(f"SELECT id, upper(email) AS contact FROM {source}"), "derived")
    con.execute("CREATE TABLE renamed AS SELECT email AS region FROM t")
    for query in (
        "SELECT id, email, region || email AS region FROM t",
        "SELECT id, email AS region, region AS email FROM t",
        "SELECT id, region FROM t UNION ALL SELECT id, email FROM t",
        "SELECT max(email) AS region FROM t",
        "SELECT (SELECT max(email) FROM t) AS region FROM range(2)",
        "FROM renamed",
    ):
        with pytest.raises(DucksealError, match=r'may show their values in "region"\.'):
            store(con.sql(query), "derived")
    filtered = con.sql(
        "SELECT *, id + 1 AS next FROM t WHERE email > 'a' AND id + 1 IN (1, 2, 3, 5, 7, 9, 11) ORDER BY id LIMIT 2"
    )
    assert store(filtered, "filtered").column_keys == {"email": "pii"}
    assert store(con.sql("SELECT region, count(*) AS n FROM t GROUP BY 1"), "totals").column_keys == {}
    assert store(con.sql("SELECT 'a' AS email"), "unrelated").column_keys == {}
    resident = duckseal.connect("keys.toml", dataset="set", resident="t")
    assert store(resident.sql("FROM t"), "from_resident").column_keys == {"email": "pii"}


def test_and_those_of_a_structs_fields():
    store(pa.table({"id": [1], "s": [{"x": 1, "y": 2}]}), column_keys={"pii": "s.x"})
    con = duckseal.connect("keys.toml", dataset=at("set"))
    assert store(con.sql("FROM t"), "copy").column_keys == {"s.x": "pii"}
    assert store(con.sql("SELECT s.y FROM t"), "other").column_keys == {}
    with pytest.raises(DucksealError, match='their values in "x"'):
        store(con.sql("SELECT s.x FROM t"), "leak")


def test_a_table_keeps_its_key_and_refuses_one_that_was_rotated_away():
    def rotate(old, new):
        ok("keys", "rotate", at("set"), "--keys", "keys.toml", "--from", old, "--to", new)

    ok("keys", "new", "footer2", "footer3", "pii2", "--keys", "keys.toml")
    store(people(1), column_keys=PII)
    rotate("footer", "footer2")
    rotate("footer2", "footer3")
    rotate("pii", "pii2")
    for options in ({"append": True}, {"overwrite": True}, {"table": "u"}):
        with pytest.raises(DucksealError, match=r'"footer" was rotated away.*"footer3"'):
            store(people(1, 1), **options)
    with pytest.raises(DucksealError, match=r'"pii" was rotated away.*"pii2"'):
        store(people(1, 1), key=None, column_keys=PII, overwrite=True)
    assert "rotated away" in refused("rekey", at("set"), "t", "--keys", "keys.toml", "--column-key", "pii=salary")
    with pytest.raises(DucksealError, match='under the key "footer3", not "finance"'):
        store(people(1, 1), key="finance", append=True)

    store(people(1, 1), "old.parquet", table=None, column_keys=PII)
    assert store(at("old.parquet"), key=None, table="u").column_keys == {"email": "pii2"}
    parquet("more.parquet", people(1, 2))
    assert "footer3" in ok("encrypt", "more.parquet", at("set"), "--keys", "keys.toml", "--table", "t", "--append")
    rotate("footer3", "footer")
    assert store(people(1, 3), append=True).key == "footer"


def test_a_new_dataset_needs_a_key():
    with pytest.raises(DucksealError, match="--key"):
        store(people(1), key=None)
    assert not Path("set").exists()


def test_adopting_again_drops_no_key():
    store(people(2), column_keys=PII)
    with on_disk("set"):
        shutil.rmtree("set/t")
        arrow_write(people(2), "set/t/0.parquet")
    assert "none in the files" in refused("adopt", at("set"), "--keys", "keys.toml", "--overwrite")


def test_a_mistaken_name_makes_no_table_without_the_keys():
    store(people(2), column_keys=PII)
    with pytest.raises(DucksealError, match='no table "tt", but its table "t"'):
        store(people(2, 2), table="tt", append=True)
    store(people(2, 2), table="tt", append=True, no_column_keys="email")

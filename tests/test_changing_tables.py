"""Appending to tables, dropping them, and opening several datasets."""

import dataclasses
import datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from storing import parquet, rows, store, types
from support import ok, people, refused, sql

import duckseal
from duckseal.data import dataset
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing

pytestmark = pytest.mark.usefixtures("keys")


def append_csv(text):
    Path("more.csv").write_text(text)
    return store("more.csv", append=True)


def test_new_and_missing_columns():
    store(pa.table({"id": [1], "amount": [1.5], "code": ["007"]}))
    assert "new, and null in the earlier rows: x" in append_csv("ID,amount,x\n2,n/a,a\n").notes[0]
    append_csv("code,id\n1.50,3\n")
    assert rows() == [(1, 1.5, "007", None), (2, None, None, "a"), (3, None, "1.50", None)]
    with pytest.raises(DucksealError, match="none of the table's columns"):
        append_csv("a,b\n1,2\n")


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (pa.array([1], pa.int8()), pa.array([2**40]), "BIGINT"),
        (pa.array([1], pa.int8()), pa.array([100]), "TINYINT"),
        (pa.array([1]), pa.array([1.5]), "DOUBLE"),
        (pa.array([Decimal("1.5")]), pa.array([Decimal("10.25")]), "DECIMAL(4,2)"),
        (pa.array([None]), pa.array(["x"]), "VARCHAR"),
        (pa.array([{"a": 1}]), pa.array([{"a": 2, "b": "x"}]), "STRUCT(a BIGINT, b VARCHAR)"),
        (pa.array([datetime.date(2024, 1, 1)]), pa.array([datetime.datetime(2024, 1, 1, 9)]), "TIMESTAMP"),
        (pa.array([2**53 + 1]), pa.array([1.5]), None),
        (pa.array([1]), pa.array(["x"]), None),
    ],
)
def test_a_type_widens_only_if_nothing_is_lost(old, new, kind):
    store(pa.table({"n": [0], "x": old}))
    parquet("new.parquet", {"n": [1], "x": new})
    if kind is None:
        with pytest.raises(DucksealError, match="no wider type"):
            store("new.parquet", append=True)
    else:
        store("new.parquet", append=True)
        assert (types()["x"], rows("SELECT x FROM t WHERE n = 1")) == (kind, [(new[0].as_py(),)])


def test_the_same_source_twice_draws_a_warning(capsys):
    parquet("t/a.parquet", people(2))
    store("t")
    store(people(3), append=True)
    assert capsys.readouterr().err == ""
    parquet("t/b.parquet", people(2, 2))
    store("t", append=True)
    store(people(3), append=True)
    assert [line.split()[2] for line in capsys.readouterr().err.splitlines()] == ["t/a.parquet", "the"]


def test_drop():
    store(people(), partition_by="region")
    store(people(), table="other")
    assert 'Did you mean "other"?' in refused("drop", "set", "othr", "--keys", "keys.toml")
    assert "500 rows in 3 files" in ok("drop", "set", "T", "--keys", "keys.toml")
    assert (rows("SHOW TABLES"), Path("set/t").exists()) == ([("other",)], False)
    ok("drop", "set", "other", "--keys", "keys.toml")
    assert rows("SHOW TABLES") == []
    store(people(1))
    assert len(rows()) == 1


def test_a_catalog_that_breaks_an_invariant_is_not_committed(keys):
    store(people(), partition_by="region")
    with dataset.changing(Path("set"), KeyRing(keys), None) as change:
        table = change.catalog.tables["t"]
        for broken, message in [
            (dataclasses.replace(table, column_keys={"REGION": "pii"}), "has a key of its own"),
            (dataclasses.replace(table, files=table.files * 2), "lists one twice"),
            (dataclasses.replace(table, folder="../t"), "outside the dataset"),
            (dataclasses.replace(table, schema=dataclasses.replace(table.schema, partitions=())), "do not match"),
        ]:
            change.catalog.tables["t"] = broken
            with pytest.raises(DucksealError, match=message):
                change.commit()
    assert len(rows()) == 500


def test_two_datasets_do_not_replace_each_others_tables(keys):
    store(people(1))
    store(people(2), "other", table="T")
    store(people(3), "third", table="u")
    for con in (duckseal.connect(keys, dataset="set"), duckseal.connect(keys, dataset="set", database="my.db")):
        with pytest.raises(duckdb.InvalidInputException, match='has a table "T" too'):
            con.execute("PRAGMA duckseal_open_dataset('other')")
        con.execute("PRAGMA duckseal_open_dataset('set'); PRAGMA duckseal_open_dataset('other', prefix = 'other_')")
        assert con.execute("SELECT count(*) FROM t UNION ALL SELECT count(*) FROM other_t").fetchall() == [(1,), (2,)]
    both = ["--keys", keys, "--dataset", "set", "--dataset"]
    assert sql("SELECT count(*) AS n FROM t, u", *both, "third") == [{"n": 3}]
    assert 'both have a table "T"' in refused("sql", *both, "other")

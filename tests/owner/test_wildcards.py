"""What SQL that does not name its columns gets once its tables have changed."""

import re
from types import SimpleNamespace

import pytest

from duckseal.base.settings_models import TablePlace
from duckseal.base.toml_files import SettingError
from duckseal.dataset.schema import Schema
from duckseal.dataset.table import Renaming, Table
from duckseal.owner.policy import roles
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.sql import renames
from duckseal.owner.policy.sql.checker import Checker
from duckseal.owner.policy.sql.memory import ColumnMemory
from tests.harness.views import engine_with_meaning

FIRST = "1 AS id, 'ann' AS name, 'a@b' AS email, {'city': 'Bonn', 'zip': '53'} AS home, [{'kind': 'x'}] AS phones"
LATER = FIRST.replace("'53'", "'53', 'pin': 'late-pin'").replace("'x'", "'x', 'number': 'late-number'")
LATER += ", 'late-ssn' AS ssn"
KEYS = {"ssn": "pii", "home.pin": "pii", "phones": "pii"}


class Dataset:
    """Its tables `people` and `others` have one row each, and have been beneath a view."""

    def __init__(self):
        self._memory, self._engine, self._tables = ColumnMemory(), engine_with_meaning(), {}
        self._engine.execute("CREATE SCHEMA stored; CREATE MACRO pseudonym(x) AS md5(x::VARCHAR)")
        self.store("people", FIRST, {"phones": "pii"})
        self.store("others", FIRST)
        self.answer("SELECT 1 AS n FROM people, others")

    def store(self, name, row, keys=None):
        self._engine.execute(f"CREATE OR REPLACE TABLE stored.{name} AS SELECT {row}")
        types = {column: kind for column, kind, *_ in self._engine.execute(f"DESCRIBE stored.{name}").fetchall()}
        self._tables[name] = Table(name, Schema(types), keys or {}, ())

    def answer(self, sql):
        (definition,) = roles.read({"views": {"v": sql}}, TablePlace("policy"), Mistakes(None)).definitions
        resolved = Checker(self._tables, self._memory).resolve(definition)
        for name, table in self._tables.items():
            shown = resolved.shown.get(name, table.schema.types.items())
            listed = ", ".join(f'"{column}"::{kind} AS "{column}"' for column, kind in shown)
            self._engine.execute(f"CREATE OR REPLACE VIEW {name} AS SELECT {listed} FROM stored.{name}")
        return str(self._engine.execute(resolved.sql).fetchall())

    def swap_name_and_email(self):
        self.store("people", FIRST.replace("'ann' AS name, 'a@b' AS email", "'ann' AS email, 'a@b' AS name"))
        swap = Renaming(2, "people", {"name": "email", "email": "name"})
        renames.follow(SimpleNamespace(id="set", renamings=[swap]), self._memory)

    def as_after_an_upgrade(self):
        self._memory.named.clear()


@pytest.fixture
def dataset():
    return Dataset()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, name FROM (SELECT * FROM others UNION ALL SELECT * FROM people)",
        "SELECT id, name FROM (FROM others INTERSECT FROM people)",
        "SELECT b FROM people t(a, b)",
        "SELECT b FROM (FROM people) t(a, b)",
        "WITH t(a, b) AS (FROM people) SELECT b FROM t",
        "SELECT #2 FROM people",
        "SELECT #2 FROM (FROM (FROM people))",
        "SELECT b FROM (FROM (FROM people)) t(a, b)",
        "SELECT id FROM (FROM people ORDER BY 2 LIMIT 1)",
        "SELECT concat(*COLUMNS('name|email')) AS n FROM people",
    ],
)
def test_sql_that_goes_by_places_is_refused_once_they_change(dataset, sql):
    before = dataset.answer(sql)
    dataset.store("people", f"{FIRST}, 'late' AS more")
    assert dataset.answer(sql) == before
    for start in ("1 AS id, 'a@b' AS email, 'ann' AS name", "1 AS id, 'a@b' AS email"):
        dataset.store("people", start + FIRST.partition("AS email")[2])
        with pytest.raises(SettingError, match='those of "people" have moved'):
            dataset.answer(sql)
    assert "a@b" in dataset.answer("SELECT id, email FROM people UNION ALL SELECT id, email FROM others ORDER BY 1")
    assert "a@b" in dataset.answer("FROM people UNION ALL BY NAME FROM others")


@pytest.mark.parametrize(
    "test", ["IN (SELECT id FROM people)", ">= ALL (SELECT id FROM people)", "= ANY (ARRAY(SELECT id FROM people))"]
)
def test_a_subquery_that_names_its_columns_outlasts_a_change_of_places(dataset, test):
    sql = f"SELECT id FROM people WHERE id {test}"
    assert dataset.answer(sql) == "[(1,)]"
    dataset.store("people", "'a@b' AS email, 1 AS id")
    assert dataset.answer(sql) == "[(1,)]"


WITHOUT_ID = FIRST.replace("1 AS id, ", "")


@pytest.mark.parametrize("is_upgraded", [False, True])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT email FROM people WHERE id IN (SELECT id FROM others)",
        "SELECT email FROM people WHERE id = ANY (SELECT id FROM (FROM others))",
        "SELECT email FROM people p WHERE EXISTS (SELECT 1 FROM others WHERE id = p.id)",
        "SELECT email FROM people p WHERE EXISTS (SELECT 1 FROM others p WHERE p.id = 1)",
        "SELECT (SELECT ID FROM others) AS n FROM people",
        "SELECT p.email FROM people p, LATERAL (SELECT 1 FROM others WHERE id = 1)",
        "SELECT 1 AS id, email FROM others WHERE id = 1",
        "SELECT id.email FROM others id WHERE id IS NOT NULL",
        "SELECT email FROM people NATURAL JOIN others",
        "SELECT email FROM people WHERE EXISTS (FROM others WHERE id.abs() = 1)",
        "SELECT email FROM others WHERE COLUMNS('^(id|name)$')::TEXT <> '2'",
        "SELECT email FROM others WHERE (to_json(others) ->> 'id') IS DISTINCT FROM '2'",
    ],
)
def test_a_name_whose_column_has_gone_means_nothing_else(dataset, sql, is_upgraded):
    dataset.store("others", FIRST.replace("1 AS id", "2 AS id"))
    before = dataset.answer(sql)
    if is_upgraded:
        dataset.as_after_an_upgrade()
    dataset.store("others", WITHOUT_ID)
    with pytest.raises(SettingError, match=r"written for others\.id"):
        dataset.answer(sql)
    dataset.store("others", FIRST.replace("1 AS id", "2 AS id"))
    assert dataset.answer(sql) == before
    dataset.store("others", WITHOUT_ID)
    dataset.answer("SELECT name FROM others")
    with pytest.raises(SettingError, match=r"written for others\.id"):
        dataset.answer(sql)


def test_nor_does_the_name_of_a_field_that_has_gone(dataset):
    sql = "SELECT id FROM (SELECT id, home.* FROM people) WHERE zip IN (SELECT zip FROM (SELECT home.* FROM others))"
    assert dataset.answer(sql) == "[(1,)]"
    dataset.store("others", FIRST.replace(", 'zip': '53'", ""))
    with pytest.raises(SettingError, match=r"written for others\.home\.zip"):
        dataset.answer(sql)
    dataset.store("others", FIRST)
    sql = "SELECT (coalesce(home, {'city': '', 'zip': ''})).zip FROM people"
    assert dataset.answer(sql) == "[('53',)]"
    dataset.store("people", FIRST.replace(", 'zip': '53'", ""))
    with pytest.raises(SettingError, match=r"written for people\.home\.zip"):
        dataset.answer(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT name FROM people",
        "SELECT name.lower() AS n FROM people",
        "SELECT p.name.lower() AS n FROM people p",
        "SELECT n FROM people JOIN (VALUES ('ann', 'ann')) v(name, n) USING (name)",
        "SELECT n FROM (SELECT * RENAME (name AS n) FROM people)",
        "SELECT p['name'] AS n FROM people p",
        "SELECT (p).name FROM people p",
        "SELECT struct_extract(p, 'name') AS n FROM people p",
    ],
)
def test_no_way_of_naming_a_column_gets_another_that_has_taken_its_name(dataset, sql):
    assert dataset.answer(sql) == "[('ann',)]"
    whole = dataset.answer("FROM people")
    dataset.swap_name_and_email()
    with pytest.raises(SettingError):
        dataset.answer(sql)
    assert sorted(dataset.answer("FROM people")) == sorted(whole)


def test_sql_that_only_has_the_word_outlasts_its_column(dataset):
    sql = "SELECT o.* EXCLUDE (home, phones) FROM people p JOIN others o ON o.name = p.name WHERE p.id = 1"
    assert dataset.answer(sql) == "[(1, 'ann', 'a@b')]"
    dataset.store("others", FIRST.replace("1 AS id, ", ""))
    assert dataset.answer(sql) == "[('ann', 'a@b')]"
    assert dataset.answer("SELECT 7 AS id FROM others WHERE id = 7") == "[(7,)]"


def test_the_places_of_a_structs_fields_count_too(dataset):
    dataset.store("people", FIRST.replace("'city': 'Bonn', 'zip': '53'", "'zip': '53', 'city': 'Bonn'"))
    for spread in ("home.*", "unnest(home)"):
        for source in ("people", "(SELECT home FROM people)"):
            with pytest.raises(SettingError, match="have moved"):
                dataset.answer(f"SELECT a FROM (SELECT {spread} FROM {source}) t(a, b)")


@pytest.mark.parametrize(
    "selected",
    [
        "* EXCLUDE (email)",
        "* EXCLUDE (p.email)",
        "* REPLACE (pseudonym(email) AS email)",
        "* NOT LIKE 'email'",
        "COLUMNS(lambda c: c <> 'email')",
        "home.* EXCLUDE (zip)",
        "struct_update(home, zip := NULL) AS h",
        "json_merge_patch(to_json(p), '{\"email\": null}') AS j",
        "(to_jsonb(p) - 'email')::text AS j",
        "(to_jsonb(home) - 'zip')::text AS j",
        "replace(row_to_json(p.*)::text, email, '') AS j",
        "(jsonb_agg(p) OVER () #- '{0,email}')::text AS j",
        "replace(concat(p), email, '') AS text",
        "replace(p::VARCHAR, email, '') AS text",
    ],
)
def test_a_wildcard_that_hides_anything_takes_nothing_later(dataset, selected):
    before = dataset.answer(sql := f"SELECT {selected} FROM people p")
    dataset.store("people", LATER)
    assert dataset.answer(sql) == dataset.answer(f"{sql} WHERE id > 0") == before
    assert dataset.answer("FROM people").count("late-") == 3


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT *, pseudonym(ssn) AS p FROM people",
        "SELECT * EXCLUDE (email) FROM people WHERE ssn IS NOT NULL",
        "SELECT p FROM people p ORDER BY ssn",
        "SELECT to_json(p) AS j FROM people p WHERE p.ssn > ''",
        "SELECT to_jsonb(p)::text AS j FROM people p WHERE p.ssn > ''",
        "SELECT json_agg(home) AS j FROM people WHERE home.pin > ''",
        "SELECT COLUMNS('n$') FROM people WHERE ssn > ''",
        "SELECT a.* EXCLUDE (ssn), b.ssn IS NULL AS x, b::VARCHAR AS text FROM people a, people b",
        "SELECT home, pseudonym(home.pin) AS p FROM people",
        "SELECT home::VARCHAR AS h FROM people WHERE home.pin > ''",
        "SELECT c FROM (SELECT home.* FROM people WHERE home.pin > '') t(a, b, c)",
        "SELECT c FROM (SELECT unnest(home) FROM people WHERE home.pin > '') t(a, b, c)",
        "SELECT list_transform(phones, lambda x: x::VARCHAR) AS l FROM people WHERE phones[1].number > ''",
    ],
)
def test_naming_a_later_column_does_not_put_it_into_a_wildcard(dataset, sql):
    dataset.store("people", LATER, KEYS)
    with pytest.raises(SettingError, match="could take that too"):
        dataset.answer(sql)


@pytest.mark.parametrize(
    ("sql", "taken"),
    [
        ("SELECT * EXCLUDE (ssn), pseudonym(ssn) AS p FROM people WHERE ssn > ''", []),
        ("SELECT * REPLACE (pseudonym(ssn) AS ssn) FROM people", []),
        ("SELECT * EXCLUDE (p.ssn), ssn FROM people p", ["ssn"]),
        ("WITH c AS (FROM people) SELECT id, ssn, home FROM c", ["ssn"]),
        ("SELECT * EXCLUDE (ssn) FROM (SELECT ssn, pseudonym(ssn) AS p FROM people)", []),
        ("SELECT home.pin, count(*) OVER () AS n FROM people", ["pin"]),
        ("SELECT list_transform(phones, lambda x: x.number) AS l, len(phones) AS n FROM people", ["number"]),
    ],
)
def test_a_later_column_can_be_taken_by_name(dataset, sql, taken):
    dataset.store("people", LATER, KEYS)
    assert [name for name in ("ssn", "pin", "number") if f"late-{name}" in dataset.answer(sql)] == taken


def test_a_later_struct_is_named_without_the_fields_that_come_after_it(dataset):
    dataset.store("people", f"{FIRST}, {{'a': 'one'}} AS more", {"more": "pii"})
    before = dataset.answer("SELECT more FROM people")
    dataset.store("people", f"{FIRST}, {{'a': 'one', 'b': 'two'}} AS more", {"more": "pii"})
    assert dataset.answer("select more from people") == before == "[({'a': 'one'},)]"


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT left(email, 1) AS ssn, upper(ssn) AS again FROM people", "may mean the later column people.ssn"),
        ("SELECT id FROM people NATURAL JOIN others", "USING"),
    ],
)
@pytest.mark.parametrize("keys", [KEYS, {}])
def test_a_later_column_takes_no_name_over(dataset, sql, message, keys):
    before = dataset.answer(sql)
    dataset.store("people", LATER, keys)
    dataset.store("others", f"{FIRST}, 'other' AS ssn")
    assert dataset.answer(sql) == before
    with pytest.raises(SettingError, match=message):
        dataset.answer(f"{sql} WHERE id > 0")


@pytest.mark.parametrize("wider", ["37.5::DOUBLE", "37.5::DECIMAL(9,1)", "37::HUGEINT"])
def test_an_append_does_not_turn_bands_into_exact_values(dataset, wider):
    sql = "SELECT (band * 10)::text AS band FROM (SELECT age / 10 AS band FROM t)"
    for integer in ("37", "37::BIGINT"):
        dataset.store("t", f"{integer} AS age")
        assert dataset.answer(sql) == "[('30',)]"
    dataset.store("t", f"{wider} AS age")
    with pytest.raises(SettingError, match=r"dropped the fraction before .* trunc\(a::numeric / b\)"):
        dataset.answer(sql)
    assert dataset.answer(sql.replace("age / 10", "trunc(age::numeric / 10)::int")) == "[('30',)]"


@pytest.mark.parametrize(
    "text", ["coalesce(i, 0.5)::text", "concat('c', i)", "to_jsonb(i) #>> '{}'", "(i % 7.0)::text"]
)
def test_a_widening_that_changes_a_text_beneath_pseudonym_is_refused(dataset, text):
    dataset.store("t", "5 AS i")
    dataset.answer(sql := f"SELECT pseudonym({text}) AS p FROM t")
    dataset.store("t", "5::DECIMAL(12,2) AS i")
    with pytest.raises(SettingError, match="pseudonyms would change"):
        dataset.answer(sql)


def test_another_schema_is_named_as_the_cause(dataset):
    with pytest.raises(SettingError, match='in the schema "public"'):
        dataset.answer("SELECT id FROM main.people")


def test_a_column_that_was_absent_when_sql_was_written_counts_as_later(dataset):
    named = dataset.answer("SELECT email FROM people")
    dataset.store("people", FIRST.replace("email", "e_mail"))
    before = dataset.answer("SELECT * EXCLUDE (e_mail) FROM people")
    dataset.store("people", f"{FIRST}, 'a@b' AS e_mail")
    assert (dataset.answer("select * exclude (e_mail) from people"), "a@b" in before) == (before, False)
    assert dataset.answer("SELECT email FROM people") == named


@pytest.mark.parametrize(
    ("old", "new", "other"),
    [
        ("5", "5::DECIMAL(12,2)", "5.25::DECIMAL(12,2)"),
        ("0.1::FLOAT", "0.1::FLOAT::DOUBLE", "0.1000000001::DOUBLE"),
        ("DATE '2026-01-01'", "TIMESTAMP '2026-01-01'", "TIMESTAMP '2026-01-01 12:00'"),
    ],
)
def test_the_advice_for_a_widened_column_keeps_pseudonyms_and_keeps_them_apart(dataset, old, new, other):
    sql = "SELECT pseudonym('c' || {}) AS p FROM t"
    dataset.store("t", f"{old} AS i")
    before = dataset.answer(sql.format("i"))
    dataset.store("t", f"{new} AS i")
    with pytest.raises(SettingError, match=r"t\.i was") as refusal:
        dataset.answer(sql.format("i"))
    advised = sql.format(*re.findall("CASE .* END", str(refusal.value)))
    assert dataset.answer(advised) == before
    dataset.store("t", f"{other} AS i")
    assert dataset.answer(advised) != before

"""What an owner is told of views and queries that were written for DuckDB's meaning."""

import datetime
import re
import shutil
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import tomlkit

from duckseal.cli import main
from duckseal.owner.migrations import policy_version, two_meanings
from duckseal.owner.policy.model import Policy
from tests.harness.commands import refused
from tests.harness.datasets import store
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.views import owner_with
from tests.stored.releases import enter_release

POLICY = Path("owner/policy.toml")
UNCHANGED = {
    "plain": "SELECT * EXCLUDE (name) FROM sales WHERE age BETWEEN 20 AND 60 AND name LIKE 'a%'",
    "masked": "SELECT pseudonym(lower(name)) AS name, pseudonym(coalesce(price, 0)) AS price FROM sales",
    "totals": "SELECT year(day), count(*), sum(price * qty) AS Total FROM sales GROUP BY ALL",
    "halves": "SELECT weight / 2 AS half, age // 10 * 10 AS band, age::DOUBLE / 8 AS eighth FROM sales",
    "oldest": "SELECT id FROM sales ORDER BY age DESC LIMIT 1",
    "passed_on": "SELECT weight, [name] AS names, pseudonym(weight * 1e15::DOUBLE) AS p FROM sales",
    "decades": "SELECT extract(year FROM day) // 10 * 10 AS d, date_part('month', day) // 2 AS m FROM sales",
    "chance": "SELECT id, random() AS chance FROM sales",
    "mistaken": "SELECT nothing FROM sales",
}
CHANGED = {
    "bands": (
        "SELECT id, age / 10 * 10 AS band FROM sales",
        "changes: other values in band; band becomes bigint .it was double precision.. The cause is integer division. "
        "For the earlier result, write a::float8 / b",
    ),
    "filtered": ("SELECT id FROM sales WHERE age / 10 = 3", "other values in id. The cause is integer division"),
    "quarter": ("SELECT price / 4 AS part FROM sales", "part becomes numeric.*a decimal quotient"),
    "per_piece": ("SELECT weight / qty AS each FROM sales", r"now fails \(division by zero\).*nullif"),
    "dearest": ("SELECT id FROM sales ORDER BY price DESC LIMIT 1", "nulls first.*DESC NULLS LAST"),
    "wide": ("SELECT (weight / 3)::numeric AS w FROM sales", r"a cast to numeric.*x::DECIMAL\(18,3\)"),
    "mean": ("SELECT avg(age) AS a FROM sales", r"a decimal avg\(\).*main\.avg"),
    "places": ("SELECT coalesce(price, 0) AS p FROM sales", r"rules for types.*cast p to DECIMAL\(12,2\)"),
    "starred": ("SELECT regexp_replace(name || 'ü', '\\w', '*', 'g') AS n FROM sales", r"main\.regexp_replace"),
    "spelled": ("SELECT weight::text AS w FROM sales", r"a cast to text.*TRY_CAST\(x AS text\)"),
    "inner_name": ('SELECT "max(age)" FROM (SELECT max(age) FROM sales)', r"grants nothing until .*, line \d+"),
    "new_type": ("SELECT to_json(age)::text::jsonb AS j FROM sales", "did not check before, and is granted now"),
}


def write_policy(views, queries=None, version=2):
    write_keys("keys.toml", KEYS)
    columns = {
        "id": [1, 2, 3],
        "name": ["ann", "Bob", "al"],
        "age": [37, 30, 64],
        "price": [Decimal("127.58"), None, Decimal("3.10")],
        "weight": [1.5, 2.0, 0.25],
        "qty": [2, 0, 1],
        "day": [datetime.date(2026, month, 1) for month in (1, 2, 3)],
    }
    store(pa.table(columns), table="sales", column_keys={"pii": "name"})
    owner_with(tomlkit.dumps({"roles": {"a": {"views": views, "queries": queries or {}}}}))
    POLICY.write_text(POLICY.read_text().replace("version = 3", f"version = {version}"))


def named_in(text):
    return dict(re.findall(r"(?m)^  (?:view|query) (\w+) of role \w+ (.*)", text))


def told_by_migration(capsys):
    capsys.readouterr()
    policy_version.migrate(POLICY.parent)
    return named_in(capsys.readouterr().err)


def test_each_view_that_changes_is_named_with_its_cause_and_no_other(capsys):
    write_policy(UNCHANGED | {name: sql for name, (sql, _) in CHANGED.items()}, version=1)
    told = told_by_migration(capsys)
    assert told.keys() == CHANGED.keys(), told
    assert [told[name] for name, (_, expected) in CHANGED.items() if not re.search(expected, told[name])] == []
    assert "version = 3" in POLICY.read_text()


def test_the_advice_gives_the_earlier_result(capsys):
    advised = [
        "age::float8 / 10 * 3",
        "price::float8 / 4",
        'main."/"(weight, qty)',
        "main.avg(age) OVER ()",
        "main.date_part('month', day)",
        "TRY_CAST(weight AS text)",
        "'c' || TRY_CAST(weight AS text)",
        "rank() OVER (ORDER BY price DESC NULLS LAST)",
    ]
    write_policy({f"v{number}": f"SELECT id, {each} AS x FROM sales" for number, each in enumerate(advised)})
    assert told_by_migration(capsys) == {}


def test_a_query_is_compared_for_each_choice_and_in_its_order(capsys):
    def query(sql, **limits):
        return {"sql": sql, "parameters": {"n": {"type": "INTEGER", **limits}}}

    whole = "SELECT id FROM sales WHERE age / $n = age // $n"
    queries = {
        "same": query(whole, choices=[1, -1]),
        "one_differs": query(whole, choices=[1, 10]),
        "open": query(whole),
        "open_and_plain": query("SELECT id, price FROM sales WHERE age > $n"),
        "sorted": query("SELECT id FROM sales WHERE age > $n ORDER BY price DESC", min=0),
    }
    write_policy({}, queries)
    told = {name: verdict.split()[0] for name, verdict in told_by_migration(capsys).items()}
    assert told == {"one_differs": "changes:", "open": "may", "sorted": "changes:"}


@pytest.mark.parametrize("lacks", ["files", "room"])
def test_without_all_rows_the_bindings_decide(capsys, monkeypatch, lacks):
    views = {name: CHANGED[name][0] for name in ("bands", "dearest")} | {"masked": "SELECT pseudonym(name) FROM sales"}
    write_policy(views | {"totals": UNCHANGED["totals"]})
    if lacks == "files":
        shutil.rmtree("set/sales")
    else:
        monkeypatch.setattr(two_meanings, "MOST_VALUES", 2)
    told = {name: verdict.split()[0] for name, verdict in told_by_migration(capsys).items()}
    assert told == {"bands": "changes:", "dearest": "may"}


def test_check_tells_it_again_until_the_sql_is_edited_or_the_owner_accepts_it(capsys):
    def told_by_check():
        assert main(["owner", "check"]) == 0
        return list(named_in(capsys.readouterr().err))

    write_policy({name: CHANGED[name][0] for name in ("bands", "quarter")})
    assert main(["owner", "add-user", "ann", "--role", "a"]) == 0
    assert list(named_in(capsys.readouterr().err)) == told_by_check() == told_by_check() == ["bands", "quarter"]
    POLICY.write_text(POLICY.read_text().replace("age / 10", "age::float8 / 10"))
    assert told_by_check() == ["quarter"]
    Path("owner/upgrade.json").unlink()
    assert told_by_check() == []


def test_a_policy_waits_until_its_views_can_be_compared(capsys):
    write_policy({"bands": CHANGED["bands"][0]})
    Path("set").rename("away")
    policy_version.migrate(POLICY.parent)
    assert "any of them may give other rows" in capsys.readouterr().err
    assert "version = 2" in POLICY.read_text() and Policy.load(POLICY.parent).roles
    Path("away").rename("set")
    assert list(told_by_migration(capsys)) == ["bands"]


def test_the_releases_own_views_do_not_change(tmp_path, capsys):
    enter_release("97b82eb", tmp_path)
    policy_version.migrate(POLICY.parent)
    assert "None of yours changes" in capsys.readouterr().err
    assert not Path("owner/upgrade.json").exists()


@pytest.mark.parametrize(
    ("sql", "mended"),
    [
        ("SELECT substr(name, -9) AS n FROM sales", "SELECT right(name, 9) AS n FROM sales"),
        ("SELECT id FROM sales WHERE name ~ 'ann'", "SELECT id FROM sales WHERE name ~ '^ann$'"),
        ("SELECT id FROM sales WHERE name NOT SIMILAR TO 'z.*'", "SELECT id FROM sales WHERE name NOT LIKE 'z%'"),
        (r"SELECT regexp_replace(name, '\bZed\b', '*') AS n FROM sales", "SELECT name[-2:] AS n FROM sales"),
        (
            r"SELECT id FROM sales WHERE name NOT LIKE 'z\%'",
            r"SELECT id FROM sales WHERE name NOT LIKE 'z\%' ESCAPE ''",
        ),
        (r"SELECT id FROM sales WHERE name !~~* 'z\%'", r"SELECT id FROM sales WHERE name NOT ILIKE 'z\%' ESCAPE ''"),
        ("SELECT [age][-1:] AS n FROM sales", "SELECT list_slice([age], -1, 9) AS n FROM sales"),
        ("SELECT id FROM sales WHERE to_json(age) ->> '$.secret' IS NULL", "SELECT id FROM sales"),
    ],
)
def test_what_could_show_more_grants_nothing_even_if_todays_rows_are_the_same(capsys, sql, mended):
    write_policy({"v": sql, "other": "SELECT id FROM sales"})
    for _ in range(2):
        assert "could show more" in told_by_migration(capsys)["v"]
        assert "could show more" in refused("owner", "check", "--folder", "owner")
        assert "version = 2" in POLICY.read_text()
    policy = tomlkit.parse(POLICY.read_text())
    policy["roles"]["a"]["views"]["v"] = mended
    POLICY.write_text(tomlkit.dumps(policy))
    assert told_by_migration(capsys) == {}
    assert "version = 3" in POLICY.read_text()

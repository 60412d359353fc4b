"""An approved query that takes the caller's own list."""

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.commands import ok
from tests.harness.views import deploy_with, owner_with, store_dataset, unlock

MINE = 'parameters.mine = { type = "TABLE", columns = { email = "VARCHAR", score = "INTEGER" }, min_rows = 10 }'
ROLES = f"""
[roles.partner.queries.matches]
sql = '''
SELECT region, count(*) AS n, sum(score) AS score FROM mine JOIN customers USING (email)
WHERE id >= $first GROUP BY 1 ORDER BY 1 DESC'''
parameters.first = {{ type = "INTEGER" }}
{MINE}

[roles.partner.queries.failing]
sql = "SELECT sum(email::INTEGER) AS n FROM mine, orders"
{MINE}
"""


def test_a_query_takes_the_callers_list_and_its_rows_reach_no_log(runtime):
    store_dataset()
    with deploy_with(ROLES, runtime).running() as server:
        unlock(server)
        partner = server.connect("partner")
        partner.execute('CREATE TEMP TABLE own (note TEXT, "SCORE" BIGINT, email TEXT)')
        partner.execute("INSERT INTO own VALUES ('callers-note', 7000001, 'user0@example.test')")
        partner.execute("INSERT INTO own VALUES (%s, %s, %s)", ["callers-note", 7000002, "user1@example.test"])

        def matches(table="own", first=0):
            return partner.execute(f"FROM matches(mine := '{table}', first := {first})").fetchall()

        partner.execute("CREATE TEMP TABLE repeated AS SELECT own.* FROM own, range(20)")
        for table in ("own", "repeated"):
            with pytest.raises(psycopg.errors.InvalidParameterValue, match="at least 10 different rows, and has 2"):
                matches(table)
        with partner.cursor().copy('COPY own (email, "SCORE") FROM STDIN') as copy:
            for n in range(2, 5000):
                copy.write_row([f"user{n}@example.test", n])
        one = "SELECT '', {}, 'user90@example.test' FROM range(1000)"
        partner.execute(f"CREATE TEMP VIEW weighted AS FROM own UNION ALL {one.format(90)}")
        partner.execute(f"CREATE TEMP VIEW varied AS FROM own UNION ALL {one.format('range')}")
        assert matches() == [("south", 50, 7000002 + sum(range(3, 100, 2))), ("north", 50, 7000001 + 2450)]
        assert matches("weighted", 90) == matches(first=90)
        with pytest.raises(psycopg.errors.InvalidParameterValue, match='several different rows for one "email"'):
            matches("varied")
        assert matches(first=99) == [("south", 1, 99)]
        assert matches(first=100) == []
        with pytest.raises(psycopg.Error, match="has failed"):
            partner.execute("FROM failing(mine := 'own')")
        for bad in ("NULL", "3000000000"):
            partner.execute(f"CREATE OR REPLACE TEMP VIEW bad AS FROM own UNION ALL SELECT '', {bad}, 'x'")
            with pytest.raises(psycopg.errors.InvalidParameterValue, match=r"1 row\(s\)"):
                matches("bad")
        partner.execute("CREATE TEMP VIEW huge AS SELECT range::TEXT AS email, 1 AS score FROM range(10000000000)")
        with pytest.raises(psycopg.Error, match="more than 1,000,000 rows"):
            matches("huge")
        with pytest.raises(psycopg.Error, match="does not exist"):
            matches("customers")
        with pytest.raises(psycopg.Error):
            partner.execute("INSERT INTO own VALUS ('callers-note', 7000003, 'user2@example.test')")
        for mistyped in (
            """INSERT INTO own VALUES ("callers-note", 7000004, "user3@example.test")""",
            "INSERT INTO own VALUES ('O'Neil', 1, 'user4@example.test'), ('callers-note', 2, 'x')",
            "user5@example.test",
            'FROM "duckseal:user6@example.test"',
        ):
            with pytest.raises(psycopg.Error):
                partner.execute(mistyped)
        partner.execute("CREATE TEMP VIEW lacking AS SELECT email FROM own")
        with pytest.raises(psycopg.Error, match="score"):
            matches("lacking")
        for arguments in (
            "[]",
            "[['0'], NULL]",
            "[[], ['a', '1']]",
            "[['0'], ['a']]",
            "[['0'], ['a', '1'], []]",
            "NULL",
        ):
            with pytest.raises(psycopg.Error):
                partner.execute(f"SELECT _duckseal_call_with_list('matches', {arguments})")
        records = server.records()
    assert next(each for each in records if each["event"] == "call")["$mine"] == "5000 rows"
    assert {"INSERT ...", "COPY ...", "FROM ...", "..."} <= {each.get("sql") for each in records}
    for value in ("example", "user5", "700000", "callers"):
        assert value not in repr(records)


def test_a_role_expects_lists_until_a_policy_without_mistakes_has_none():
    store_dataset()
    owner = owner_with(ROLES)
    policy = owner.folder / "policy.toml"
    right = policy.read_text()

    def expects_lists(text):
        policy.write_text(text)
        return owner.prepare_parts()[0].resolved.roles["partner"].expects_lists

    assert expects_lists(f"{right}\n[roles.other]")
    ok("owner", "preview", "--role", "other", "-c", "SELECT 1")
    for slip in (("parameters.mine", "parameter.mine"), (MINE, ""), ("partner.queries.", "partner.views.")):
        assert expects_lists(right.replace(*slip))
    assert not expects_lists(right.replace(ROLES, "[roles.partner]"))
    assert not expects_lists(right.replace(ROLES, "[roles.partner]\ntables = ['absent']"))


def test_a_list_stays_out_of_the_log_while_its_query_has_a_mistake():
    store_dataset()
    with deploy_with(ROLES.replace("FROM mine", "FROM mien")).running() as server:
        with pytest.raises(DucksealError, match="does not read mine"):
            unlock(server)
        partner = server.connect("partner")
        partner.execute("CREATE TEMP TABLE own AS SELECT 'user0@example.test' AS email, %s AS note", ["callers-note"])
        (record,) = [each for each in server.records() if each["event"] == "query"]
    assert record["sql"] == "CREATE ..."
    assert "callers-note" not in repr(record)


@pytest.mark.parametrize(
    ("sql", "parameter", "problem"),
    [
        ("SELECT pseudonym(email) FROM mine", MINE, "reverse pseudonyms"),
        ("SELECT pseudonym(c.email) FROM mine JOIN customers c USING (email)", MINE, "reverse pseudonyms"),
        ("SELECT count(*) FROM customers", MINE, "does not read mine"),
        ("SELECT count(*) FROM orders", MINE.replace("mine", "orders"), "has a table's name"),
        ("FROM mine", MINE.replace(", min_rows = 10", ""), "min_rows is missing"),
        ("FROM mine", MINE.replace("INTEGER", "INTEGER[]"), "It takes BOOLEAN"),
        ("FROM mine", MINE.replace("min_rows", "min = 1, min_rows"), "no such setting"),
        ("SELECT count(*) FROM mine, customers", f'{MINE}\nmin_group = 5\nunit = "mine.email"', "one of the tables"),
    ],
)
def test_a_list_that_is_misused_is_refused(sql, parameter, problem):
    store_dataset()
    with pytest.raises(DucksealError, match=problem):
        owner_with(f'[roles.r.queries.q]\nsql = "{sql}"\n{parameter}').prepare()

"""pg_catalog and information_schema, against a real PostgreSQL with the same tables."""

import os
import subprocess

import psycopg
import pytest

from tests.harness import needs
from tests.harness.postgresql import outcome_of

pytestmark = pytest.mark.also_in("clients")
TEMPORARY = "CREATE TEMP TABLE mine (n int NOT NULL DEFAULT 7, j json); CREATE TEMP VIEW my_view AS SELECT n FROM mine"
QUERIES = [
    """SELECT t.table_schema, t.table_name, t.table_type, n.nspname FROM information_schema.tables t
       JOIN pg_catalog.pg_namespace n ON n.nspname = t.table_schema WHERE n.nspname = 'public' ORDER BY 2""",
    """SELECT table_name, column_name, ordinal_position, column_default, is_nullable, data_type, udt_name, udt_schema,
              character_maximum_length, numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision
       FROM information_schema.columns WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 3""",
    """SELECT relname, relkind, relpersistence, relnatts, pg_get_userbyid(relowner), pg_table_is_visible(oid),
              oid::regclass
       FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'v') ORDER BY 1""",
    """SELECT attname, attnum, atttypid, atttypid::regtype, attlen, atttypmod, attnotnull, attbyval, attstorage,
              attcollation, pg_catalog.format_type(atttypid, atttypmod), pg_get_expr(adbin, adrelid)
       FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
       WHERE attrelid IN ('sales'::regclass, 'public."Things"'::regclass, 'mine'::regclass) AND attnum > 0
       ORDER BY 1, 3""",
    """SELECT oid, typname, typlen, typtype, typcategory, typelem, typarray, typinput, typreceive::text, typdelim
       FROM pg_type WHERE oid = ANY('{16,17,20,23,25,26,114,701,1007,1009,1082,1184,1186,1700,2950}'::oid[])
       AND typsend != 0 ORDER BY oid""",
    "SELECT schemaname, tablename, tableowner FROM pg_catalog.pg_tables WHERE schemaname = 'public' ORDER BY 2",
    """SELECT c.relname FROM duckseal.pg_catalog.pg_class c
       JOIN pg_namespace n ON n.oid OPERATOR(pg_catalog.=) relnamespace
       WHERE c.relname OPERATOR(pg_catalog.~) '^s' COLLATE pg_catalog.default AND n.nspname !~ '^(pg_|info)'
       AND c.relkind = ANY(ARRAY['r', 'p']::"char"[])""",
    "SELECT pg_catalog.pg_class.oid::int FROM pg_catalog.pg_class WHERE pg_catalog.pg_class.relname = 'pg_class'",
    "SELECT count(*) FROM pg_description d JOIN pg_class c ON c.oid = objoid AND classoid = 'pg_class'::regclass",
    """SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
       WHERE attrelid = to_regclass('sales') AND attnum > 0""",
    "SELECT datname, pg_encoding_to_char(encoding) FROM pg_database WHERE datname = current_database()",
    "SELECT rolname, rolsuper FROM pg_roles WHERE rolname = current_user",
    """SELECT table_name, privilege_type FROM information_schema.table_privileges
       WHERE table_schema = 'public' ORDER BY 1""",
    'SELECT \'pg_catalog.pg_class\', "pg_catalog.x" FROM (SELECT 1 AS "pg_catalog.x") t -- pg_catalog.pg_class',
]


@pytest.mark.parametrize("sql", QUERIES, ids=range(len(QUERIES)))
def test_a_catalog_query_gets_postgresqls_answer(pair, sql):
    def ask(url):
        with psycopg.connect(url) as connection:
            connection.execute(TEMPORARY)
            tag, rows = outcome_of(connection.pgconn.exec_(sql.encode()))
            return [tag, *rows] if isinstance(rows, list) else [tag, rows]

    assert pair.both(ask)[1:]


def test_every_catalog_can_be_read_and_has_the_columns_that_it_lists(pair):
    listed = """SELECT table_schema, table_name, array_agg(column_name ORDER BY ordinal_position)
                FROM information_schema.columns GROUP BY ALL"""
    with psycopg.connect(pair.ours) as connection:
        relations = connection.execute(listed).fetchall()
        assert len(relations) == connection.execute("SELECT count(DISTINCT oid) FROM pg_class").fetchone()[0] > 80
        for schema, name, columns in relations:
            for binary in (False, True):
                cursor = connection.execute(f'FROM {schema}."{name}" LIMIT 100', binary=binary)
                assert [column.name for column in cursor.description] == columns


def test_the_catalogs_show_nothing_of_another_role_or_connection(fresh):
    fresh.unlock()
    with fresh.connect("ana") as ana, fresh.connect("other") as other, fresh.connect("hr") as hr:
        other.execute("CREATE TEMP TABLE needle (needle int); SET application_name = 'needle'")
        other.execute("DECLARE needle CURSOR WITH HOLD FOR SELECT 1; PREPARE needle AS SELECT 1")
        assert hr.execute("SELECT count(*) FROM pg_attribute WHERE attname = 'email'").fetchone() == (2,)
        relations = ana.execute("SELECT table_schema, table_name FROM information_schema.tables").fetchall()
        seen = "".join(str(ana.execute(f"FROM {schema}.{name}").fetchall()) for schema, name in relations)
        assert "region" in seen
        assert [word for word in ("needle", "secrets", "email", "salary", "'hr'", "'other'") if word in seen] == []
        assert ana.execute("SELECT to_regclass('secrets'), to_regclass('needle')").fetchone() == (None, None)


PSQL = needs.psql()
SAME = r"""\d|\dt|\dt s*|\d sales|\d "Things"|\d+ sales|\dv|\di|\ds|\dm|\df|\dT|\dD|\dE|\des|\dy|\dRp|\dP|\dX"""
ANSWERED = r"\dt+|\dtS|\d pg_class|\l|\l+|\dn|\dn+|\du|\dp|\dx|\db|\dO|\dfS|\da|\do|\dC|\dd|\ddp|\dF|\dL|\dA|\dconfig"


def psql(url, *arguments):
    done = subprocess.run([PSQL, "-X", url, *arguments], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


@pytest.mark.needs("psql")
class TestPsql:
    @pytest.mark.parametrize("command", [*SAME.split("|"), r"\d nowhere", r'\copy "Things" TO stdout CSV'])
    def test_it_prints_what_it_does_for_postgresql(self, pair, command):
        assert "ERROR" not in pair.both(lambda url: psql(url, "-c", command))

    @pytest.mark.parametrize("command", [*ANSWERED.split("|"), r"\dc", r"\dT+", r"\df+", r"\dRs"])
    def test_it_gets_an_answer_about_the_server(self, pair, command):
        output = psql(pair.ours, "-c", command)
        assert output
        assert "ERROR" not in output

    def test_temporary_objects(self, pair):
        pair.both(lambda url: psql(url, "-t", "-c", TEMPORARY, "-c", "\\d mine", "-c", "\\d my_view"))
        assert "SELECT n FROM mine" in psql(pair.ours, "-c", TEMPORARY, "-c", "\\sv my_view")

    def test_it_fetches_in_parts_and_copies_a_file_in(self, pair, tmp_path):
        (tmp_path / "in.csv").write_text("n,j\n1,[2]\n")
        commands = [TEMPORARY, "\\copy mine FROM in.csv CSV HEADER", "TABLE mine", "SELECT id FROM sales ORDER BY id"]
        arguments = [part for command in commands for part in ("-c", command)]
        output = pair.both(
            lambda url: psql(url, "-At", "-v", "FETCH_COUNT=999", "-v", "ON_ERROR_ROLLBACK=on", *arguments)
        )
        assert "1|[2]\n1\n2\n" in output

    @pytest.mark.parametrize(
        ("typed", "completed"),
        [
            ("SELECT * FROM sa", "sales "),
            ("\\d public.sa", "sales "),
            ("SELECT * FROM sales WHERE amo", "amount "),
            ("SET statement_t", "statement_timeout "),
        ],
    )
    def test_tab_completion(self, pair, typed, completed):
        ours, theirs = os.openpty()
        environment = os.environ | {"PSQL_HISTORY": os.devnull, "TERM": "dumb"}
        with subprocess.Popen(
            [PSQL, "-X", pair.ours], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
        ) as shell:
            os.close(theirs)
            screen = ""
            for keys, awaited in (("", "=> "), (typed + "\t~", "~")):
                os.write(ours, keys.encode())
                while awaited not in screen:
                    screen += os.read(ours, 4096).decode()
            shell.terminate()
        os.close(ours)
        assert completed + "~" in screen

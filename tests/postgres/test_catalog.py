"""pg_catalog and information_schema, against a real PostgreSQL with the same tables."""

import os
import subprocess

import psycopg
import pytest

from tests.harness import needs
from tests.harness.postgresql import deploy_tables, outcome_of, play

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
    """SELECT at.attname, '2024-01-01'::timestamp AT TIME ZONE 'UTC' FROM pg_catalog.pg_attribute at
       JOIN pg_class AS semi ON semi.oid = AT.attrelid WHERE semi.relname = 'sales' AND at.attnum = 1""",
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


RELATIONS = """
    SELECT nspname || '.' || relname, relkind::text, attname::text, format_type(atttypid, NULL)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid < 16384 AND relkind IN ('r', 'v') AND attnum > 0 ORDER BY 1, attnum"""
# For the types that only PostgreSQL's catalogs have. The rest of those are text.
STAND_INS = {
    "information_schema.cardinal_number": "integer",
    "information_schema.time_stamp": "timestamp with time zone",
    "xid": "bigint",
    "anyarray": "text[]",
    "int2vector": "smallint[]",
    "oidvector": "oid[]",
}
# The server says that it is PostgreSQL 16, and the real one may be 15.
SINCE_16 = """collicurules inherit_option set_option leader_pid n_tup_newpage_upd last_idx_scan last_seq_scan
    daticurules subpasswordrequired subrunasowner suborigin confl_active_logicalslot rule_number file_name map_number
    result_types credentials_delegated conflicting oid"""
CHANGED_IN_16 = {"coninhcount", "substream", "attndims", "attinhcount", "attstattarget"}


def test_the_relations_and_their_columns_are_postgresqls(pair):
    with psycopg.connect(pair.theirs) as theirs, psycopg.connect(pair.ours) as ours:
        if theirs.info.server_version // 10000 not in (15, 16):
            pytest.skip("the catalogs are compared with those of PostgreSQL 15 or 16")
        known = {name for (name,) in ours.execute("SELECT format_type(oid, NULL) FROM pg_type")} - {"name", "name[]"}

        def stand_in(kind):
            return kind if kind in known else STAND_INS.get(kind, "text[]" if kind.endswith("[]") else "text")

        expected = [(*column, stand_in(kind)) for *column, kind in theirs.execute(RELATIONS)]
        found = ours.execute(RELATIONS).fetchall()
        # It is sent as text, since it is not written as an array is.
        found = [(*column, "oid[]" if column[2] == "proargtypes" else kind) for *column, kind in found]
    if theirs_is_15 := "pg_catalog.pg_stat_io" not in {row[0] for row in expected}:
        later = {row for row in found if row[2] in SINCE_16.split() or row[0] == "pg_catalog.pg_stat_io"}
        later -= set(expected)
        found = [row for row in found if row not in later and row[2] not in CHANGED_IN_16]
        expected = [row for row in expected if row[2] not in CHANGED_IN_16]
    assert set(expected) ^ set(found) == set()
    assert found == expected
    assert len({row[0] for row in found}) == 209 - theirs_is_15


def test_the_servers_own_relations_and_functions(pair):
    play(
        pair,
        """
        SELECT relname FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relid, relname) ORDER BY 1
        SELECT count(*) FROM pg_stat_all_tables JOIN pg_stat_xact_all_tables USING (relid) WHERE relid = 1259
        SELECT gss_authenticated, encrypted FROM pg_stat_gssapi WHERE pid = pg_backend_pid()
        SELECT count(*) FROM pg_stat_ssl WHERE pid = pg_backend_pid()
        SELECT datname FROM pg_stat_database WHERE datname = current_database()
        SELECT count(*) FROM pg_stat_bgwriter, pg_stat_archiver, pg_stat_wal
        SELECT * FROM information_schema.enabled_roles
        SELECT * FROM information_schema.column_privileges WHERE table_name = 'sales' ORDER BY column_name
        SELECT * FROM information_schema.element_types WHERE object_schema = 'public' ORDER BY object_name
        SELECT pg_blocking_pids(pg_backend_pid()), pg_last_wal_replay_lsn(), pg_trigger_depth()
        SELECT row_security_active('sales'), pg_partition_root('sales'), pg_notification_queue_usage()
        SELECT * FROM pg_listening_channels()
        SELECT pg_size_pretty(n) FROM unnest(ARRAY[0, 10239, 10240, 10485247, 10485248, -20000, 9e18]::int8[]) AS t(n)
        """,
    )


def test_the_keys_and_sequences_of_temporary_tables(pair):
    own = "WHERE constraint_name ~ '^(one|two)' AND constraint_name !~ 'null'"
    play(
        pair,
        f"""
        CREATE TEMP TABLE one (id serial PRIMARY KEY, b int, "A" int, c int CHECK (c > 0), UNIQUE (b, "A"))
        CREATE TEMP TABLE two (n int UNIQUE, id int REFERENCES one (id)); CREATE INDEX i ON two (id, n)
        CREATE TEMP SEQUENCE s START 5 INCREMENT 2
        SELECT conname, contype, conrelid::regclass, confrelid::regclass, conkey, confkey, pg_get_constraintdef(oid) \
          FROM pg_constraint WHERE connamespace = pg_my_temp_schema() ORDER BY 1
        SELECT tablename, indexname, indexdef FROM pg_indexes WHERE schemaname LIKE 'pg_temp%' ORDER BY 2
        SELECT relname, relkind FROM pg_class WHERE relkind = 'S' ORDER BY 1
        SELECT sequencename, start_value, increment_by, last_value FROM pg_sequences ORDER BY 1
        SELECT split_part(pg_get_serial_sequence('one', 'id'), '.', 2), pg_get_serial_sequence('one', 'b')
        SELECT column_default, is_nullable FROM information_schema.columns WHERE table_name = 'one' ORDER BY 1
        SELECT constraint_name, table_name, constraint_type FROM information_schema.table_constraints {own} ORDER BY 1
        SELECT constraint_name, column_name, ordinal_position \
          FROM information_schema.key_column_usage {own} ORDER BY 1, 3
        SELECT constraint_name, table_name, column_name \
          FROM information_schema.constraint_column_usage {own} ORDER BY 1, 3
        SELECT constraint_name, unique_constraint_name FROM information_schema.referential_constraints
        SELECT constraint_name, check_clause FROM information_schema.check_constraints {own}
        SELECT privilege_type, is_grantable FROM information_schema.table_privileges WHERE table_name = 'two' ORDER BY 1
        """,
    )


def test_privileges(pair):
    """The real one's owner is a superuser, so only its own tables are asked about."""
    asks = [
        f"has_table_privilege({who}{table}, '{privileges}')"
        for who in ("", "'ana', ", "'public', ", "current_user, ", "'ana'::regrole::oid, ", "99999::oid, ")
        for table in ("'sales'", "'mine'::regclass", "'pg_class'", "1::oid")
        for privileges in ("SELECT", "insert, update", "delete,select", "select with grant option")
    ]
    asks += [
        "has_table_privilege('owner', 'sales', 'insert')",
        "has_table_privilege('nobody_at_all', 'sales', 'select')",
        "has_table_privilege('nowhere', 'select')",
        "has_table_privilege('sales', 'fly')",
        "has_table_privilege(NULL, 'select')",
        "has_any_column_privilege('sales', 'select'), has_any_column_privilege('public', 'sales', 'select')",
        "has_column_privilege('sales', 'id', 'select'), has_column_privilege('sales', 2::int2, 'update')",
        "has_column_privilege('public', 'sales', 'id', 'select'), has_column_privilege('sales', 99::int2, 'select')",
        "has_column_privilege('sales', 'nothing', 'select')",
        "has_column_privilege('sales', 'id', 'delete')",
        "has_schema_privilege('public', 'usage'), has_schema_privilege('public', 'create')",
        "has_schema_privilege('owner', 'public', 'create'), has_schema_privilege(pg_my_temp_schema(), 'create')",
        "has_schema_privilege('nowhere', 'usage')",
        "has_database_privilege('duckseal', 'connect, temp'), has_database_privilege('ana', 'duckseal', 'create')",
        "has_database_privilege('nowhere', 'connect')",
        "has_sequence_privilege('s', 'usage'), has_sequence_privilege('public', 's', 'usage')",
        "has_type_privilege('int4', 'usage'), has_language_privilege('sql', 'usage')",
        "has_tablespace_privilege('pg_default', 'create'), has_function_privilege('int4in(cstring)', 'execute')",
        "has_server_privilege('nowhere', 'usage')",
        "pg_has_role('ana', 'member'), pg_has_role('owner', 'usage'), pg_has_role('ana', 'member with admin option')",
        "count(*) FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND has_table_privilege(oid, 'insert')",
    ]
    play(pair, f"{TEMPORARY}; CREATE TEMP SEQUENCE s\n" + "\n".join(f"SELECT {ask}" for ask in asks))


def test_privileges_tell_nothing_of_other_users(pair):
    with psycopg.connect(pair.ours, autocommit=True) as connection:
        for name in ("other", "analyst", "nobody"):
            for call in ("has_table_privilege(%s, 'sales', 'select')", "pg_has_role(%s, 'member')"):
                with pytest.raises(psycopg.errors.UndefinedObject, match=f'^role "{name}" does not exist$'):
                    connection.execute(f"SELECT {call}", [name])


APPROVED = """
[roles.analyst.queries.revenue]
sql = "SELECT region, sum(amount) AS total FROM sales WHERE year(day) = $year AND region >= $low GROUP BY ALL"
parameters = { year = { type = "int" }, low = { type = "text" } }

[roles.analyst.queries.latest]
sql = "SELECT max(day) AS day FROM sales"
"""
SAME_FUNCTIONS = """
CREATE FUNCTION revenue(year int, low text) RETURNS TABLE (region text, total numeric)
  LANGUAGE sql SECURITY DEFINER AS 'SELECT NULL, 0';
CREATE FUNCTION latest() RETURNS TABLE (day date) LANGUAGE sql SECURITY DEFINER AS 'SELECT current_date'"""


@pytest.mark.needs("psql")
def test_approved_queries_are_listed_as_functions(pair, tmp_path):
    commands = [
        "\\df",
        """SELECT proname, pronargs, proargtypes, proargtypes[0] AS first, proallargtypes, proargmodes, proargnames,
                  proretset, prorettype, 23 = ANY(proargtypes) AS takes_int,
                  has_function_privilege(oid, 'execute'), oid::regproc
           FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1""",
        """SELECT routine_name, routine_type, r.data_type, routine_definition, ordinal_position, parameter_mode,
                  parameter_name, p.data_type, p.udt_name
           FROM information_schema.routines r
           JOIN information_schema.parameters p USING (specific_schema, specific_name)
           WHERE routine_schema = 'public' ORDER BY 1, 5""",
    ]
    arguments = [part for command in commands for part in ("-c", command)]
    with psycopg.connect(pair.theirs, user="owner", autocommit=True) as owner:
        owner.execute(SAME_FUNCTIONS)
        expected = psql(pair.theirs, *arguments)
        owner.execute("DROP FUNCTION revenue, latest")
    server = deploy_tables(tmp_path)
    server.edit_policy("[users.", APPROVED + "[users.")
    with server.running():
        server.unlock()
        url = server.access("ana").url()
        assert psql(url, *arguments) == expected
        assert "year integer, low text" in expected
        details = psql(url, "-c", "\\df+", "-c", "TABLE pg_proc", "-c", "TABLE information_schema.routines")
        assert "definer" in details
        assert "sum(" not in details


def test_every_catalog_can_be_read_and_has_the_columns_that_it_lists(pair):
    listed = """SELECT table_schema, table_name, array_agg(column_name ORDER BY ordinal_position)
                FROM information_schema.columns GROUP BY ALL"""
    with psycopg.connect(pair.ours) as connection:
        relations = connection.execute(listed).fetchall()
        assert len(relations) == connection.execute("SELECT count(DISTINCT oid) FROM pg_class").fetchone()[0] > 200
        for schema, name, columns in relations:
            for binary in (False, True):
                cursor = connection.execute(f'FROM {schema}."{name}" LIMIT 100', binary=binary)
                assert [column.name for column in cursor.description] == columns


def test_every_function_of_pg_catalog_can_be_called(pair):
    """The server defines them without binding them, so only a call finds a mistake."""
    listed = """SELECT function_name, function_type, len(parameters) FROM duckdb_functions()
                WHERE schema_name IN ('_pg_catalog', '_information_schema') AND function_name NOT LIKE '\\_pg\\_%'"""
    with psycopg.connect(pair.ours, autocommit=True) as connection:
        functions = connection.execute(listed).fetchall()
        assert len(functions) > 100
        for name, kind, count in functions:
            call = f'_pg_catalog."{name}"({", ".join(["NULL"] * count)})'
            result = connection.pgconn.exec_(f"{'FROM' if kind == 'table_macro' else 'SELECT'} {call}".encode())
            assert b"Catalog Error" not in result.error_message, call
            assert b"not found" not in result.error_message, call


def test_definitions_are_shown_without_their_translation(pair):
    with psycopg.connect(pair.ours) as connection:
        connection.execute("CREATE TEMP TABLE t (n int DEFAULT 7 / 2)")
        query = "SELECT (-(n) / 2) AS half FROM t WHERE ((n BETWEEN 1 AND 9) AND (round(n, 1) IN (1, 2)))"
        connection.execute(f"CREATE TEMP VIEW v AS {query}; INSERT INTO t VALUES (1)")
        assert connection.execute("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef").fetchall() == [("(7 / 2)",)]
        (shown,) = connection.execute("SELECT pg_get_viewdef('v')").fetchone()
        assert "_pg_" not in shown
        assert connection.execute(shown).fetchall() == connection.execute("TABLE v").fetchall() == [(0,)]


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

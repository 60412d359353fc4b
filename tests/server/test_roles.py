"""What an analyst cannot see or do."""

import re
import shutil

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at, located, on_disk, tampering
from tests.harness.paths import ROOT, STORED
from tests.harness.raw_client import RawClient
from tests.harness.servers import RUNTIMES, Deployment, deploy


@pytest.fixture(scope="module", params=RUNTIMES)
def shared(request, tmp_path_factory):
    deployment = deploy(tmp_path_factory.mktemp("roles"), request.param)
    deployment.edit_policy("resident = []", 'resident = ["secrets"]')
    with deployment.running():
        deployment.unlock()
        yield deployment


def columns(connection, table):
    return [column.name for column in connection.execute(f"FROM {table} LIMIT 1").description]


def url_of(dataset, table):
    current, _ = catalog.load(located(dataset), KeyRing(dataset.with_name("keys.toml")))
    return f"duckseal://{current.id}/{table}/"


def answer_or_error(connection, sql):
    try:
        return str(connection.execute(sql).fetchall())
    except psycopg.Error as error:
        return str(error)


def test_a_role_sees_only_its_tables_and_columns(shared):
    with shared.connect("ana") as ana, shared.connect("hr") as hr:
        assert (columns(ana, "people"), columns(hr, "people")) == (["id", "region"], ["id", "region", "email"])
        assert (ana.execute("SHOW TABLES").fetchall(), hr.execute("SHOW TABLES").rowcount) == ([("people",)], 2)
        files = f"read_parquet('{url_of(shared.folder / 'set', 'people')}')"
        assert (columns(ana, files), columns(hr, files)) == (["id", "region"], ["id", "region", "email"])
        assert ana.execute(f"SELECT count(id) FROM {files}").fetchall() == [(500,)]
        for connection, expression in [(ana, "max(email)"), (hr, "max(salary)"), (ana, "stats(email)")]:
            with pytest.raises(psycopg.errors.UndefinedColumn):
                connection.execute(f"SELECT {expression} FROM {files}")
        with pytest.raises(psycopg.Error, match='has no table "secrets"'):
            ana.execute(f"FROM {files.replace('people', 'secrets')}")


def test_no_answer_or_error_shows_a_hidden_name_or_a_path_of_the_host(shared):
    dataset, spill = shared.folder / "set", shared.home / "spill"
    with on_disk(dataset):
        (file,) = (dataset / "people").iterdir()
        original = file.read_bytes()
    with shared.connect("ana") as ana:
        url = url_of(dataset, "people")
        probes = [
            f"DESCRIBE FROM read_parquet('{url}')",
            f"SELECT emal, salry FROM read_parquet('{url}')",
            f"SUMMARIZE FROM read_parquet('{url}', union_by_name = true, filename = true)",
            f"EXPLAIN ANALYZE FROM read_parquet('{url}')",
            f"FROM read_parquet('{url}', schema = MAP {{2: {{name: 'x', type: 'VARCHAR', default_value: NULL}}}})",
            f"FROM read_parquet('{url}', encryption_config = {{footer_key: 'k'}})",
            f"FROM read_parquet('{url.rpartition('/')[0]}/nowhere.parquet')",
            "FROM read_parquet('nowhere.parquet')",
            "SELECT reservoir_quantile(range, 0.5, 2000000000) FROM range(10) GROUP BY range",
            "FROM duckdb_settings()",
            "FROM duckdb_views() WHERE NOT internal",
            "FROM duckdb_databases()",
        ]
        seen = {sql: answer_or_error(ana, sql) for sql in probes}
        assert "region" in seen[probes[0]]
        try:
            with tampering(dataset, spill):
                file.write_bytes(bytes(len(original)))
            seen["damaged"] = answer_or_error(ana, "SELECT max(region || id) FROM people")
            with tampering(dataset, spill):
                file.unlink()
            seen["missing"] = answer_or_error(ana, "SELECT min(region || id) FROM people")
        finally:
            with tampering(dataset, spill):
                file.parent.mkdir(exist_ok=True)  # A bucket keeps no empty folder.
                file.write_bytes(original)
    assert file.name in seen["damaged"]
    assert file.name in seen["missing"]
    for probe, text in seen.items():
        hidden = ("email", "salary", str(shared.folder), "/.data", "/.spill", "site-packages", "Stack Trace")
        leaked = [word for word in hidden if word in text]
        assert not leaked, (probe, text)


def test_a_column_that_old_files_keep_under_the_footer_key_stays_hidden(tmp_path):
    """`mixed` got its key for `salary` in an append, which left the earlier rows as they were."""
    with on_disk(tmp_path / "stored/dataset"):
        stored = shutil.copytree(STORED / "3682012", tmp_path / "stored")
    (stored / "keys.toml").chmod(0o600)
    server = Deployment(tmp_path, "native", stored / "dataset", stored / "keys.toml")
    server.edit_policy("[roles.analyst]", '[roles.hr]\ntables = ["*"]\nkeys = ["pii"]\n\n[roles.analyst]')
    for name, role in (("ana", "analyst"), ("hr", "hr")):
        server.add_user(name, role)
    with server.running():
        server.unlock()
        with server.connect("ana") as ana, server.connect("hr") as hr:
            assert hr.execute("SELECT count(salary) FROM mixed").fetchall() == [(90,)]
            files = ana.execute(
                f"SELECT DISTINCT filename FROM read_parquet('{url_of(stored / 'dataset', 'mixed')}')"
            ).fetchall()
            assert len(files) == 2
            for (file,) in files:
                with pytest.raises(psycopg.errors.UndefinedColumn):
                    ana.execute(f"SELECT max(salary) FROM read_parquet('{file}')")


FORBIDDEN = [
    "CREATE TABLE t (n INT)",
    "CREATE OR REPLACE VIEW people AS SELECT 1",
    "CREATE MACRO sum(x) AS 0",
    "CREATE TEMPORARY SECRET s (TYPE http)",
    "DROP VIEW people",
    "ALTER VIEW people RENAME TO gone",
    "COMMENT ON VIEW secrets IS 'x'",
    "ATTACH ':memory:' AS m",
    "EXPLAIN ANALYZE COPY region TO 'copy.csv'",
    "EXPLAIN (ANALYZE) /* x */ SET GLOBAL TimeZone = 'Asia/Tokyo'",
    "SET GLOBAL TimeZone = 'Asia/Tokyo'",
    "SET memory_limit = '1TB'",
    "SET enable_external_access = true",
    "PRAGMA enable_profiling",
    "LOAD json",
    "INSTALL httpfs",
    "CHECKPOINT",
    "COPY people TO '{spill}/out.csv'",
    "PREPARE p AS COPY people TO '{spill}/out.csv'",
    "EXPORT DATABASE '{spill}'",
    "FROM read_text('/dev/attestation/keys/_sgx_mrenclave')",
    "FROM read_parquet('/dev/attestation/keys/_sgx_mrenclave')",
    "FROM read_parquet('{set}/people/*.parquet')",
    "FROM read_parquet('{spill}/*')",
    "FROM '{set}/x.csv'",
    "FROM glob('{spill}/*')",
    "CALL enable_logging()",
    "FROM query('FROM \"Enable_Logging\"()')",
    "FROM duckdb_logs",
    "FROM duckdb_live_query_metrics()",
    "FROM duckdb_temporary_files()",
    "SELECT write_log('x')",
    "SELECT json_serialize_plan('FROM people')",
]


def test_all_that_is_not_known_to_be_safe_is_refused(shared):
    spill = shared.home / "spill" if shared.runtime == "native" else "/.spill"
    with shared.connect("hr") as hr:
        for sql in FORBIDDEN:
            with pytest.raises(psycopg.Error) as error:
                hr.execute(sql.format(spill=spill, set=at(shared.folder / "set")))
            assert error.value.sqlstate in ("42501", "25006"), (sql, str(error.value))
        assert hr.execute("SELECT count(*) FROM people, secrets").fetchall() == [(250_000,)]


def test_the_extensions_own_functions_are_not_in_a_roles_database(shared, con):
    query = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_name LIKE 'duckseal%'"
    in_a_shell = {name for (name,) in con.execute(query).fetchall()}
    assert "duckseal_keys" in in_a_shell
    with shared.connect("hr") as hr:
        assert not (in_a_shell | {"duckseal_serve"}) & {name for (name,) in hr.execute(query)}


def test_every_function_is_either_listed_or_refused(shared):
    """A function that a new DuckDB adds is refused, and fails this test until someone has reviewed it."""
    source = (ROOT / "duckdb-ext/server/roles/functions.cpp").read_text()
    listed = {word for block in re.findall(r'R"\((.*?)\)"', source, re.DOTALL) for word in block.split()}
    left_out = {
        "duckseal_check_json_structure": "'1', '1'",
        "index_key": "{'table': 'secrets'}, 'i', 1",
        "json_serialize_plan": "'SELECT 1'",
        "to_aggregate_state": "1, 'sum', ['INT']",
        "write_log": "'x'",
    }
    with shared.connect("hr") as hr:
        names = hr.execute(
            "SELECT DISTINCT lower(function_name) FROM duckdb_functions() "
            "WHERE function_type IN ('scalar', 'aggregate', 'window') AND function_name NOT ILIKE 'is %distinct from'"
        ).fetchall()
        duckdbs = {re.sub("^(icu_)?collate_", "", name) for (name,) in names if not name.startswith("_pg_")}
        assert duckdbs - listed == {*left_out, "_duckseal_call_with_list"}
        del left_out["duckseal_check_json_structure"]  # It has no overload that takes arguments.
        for name, arguments in left_out.items():
            with pytest.raises(psycopg.errors.InsufficientPrivilege, match="not available to analysts"):
                hr.execute(f"SELECT {name}({arguments})")


def test_one_connection_changes_nothing_for_another(shared):
    with shared.connect("ana") as ana, shared.connect("other") as other:
        ana.execute(
            "CREATE TEMP MACRO sum(x) AS 0; CREATE TEMP VIEW people AS SELECT 1 AS id; SET TIME ZONE 'Asia/Tokyo'"
        )
        query = "SELECT sum(id), current_setting('TimeZone') FROM people"
        assert (ana.execute(query).fetchone(), other.execute(query).fetchone()) == ((0, "Asia/Tokyo"), (124750, "UTC"))
        assert other.execute("SELECT count(*) FROM duckdb_views() WHERE temporary AND NOT internal").fetchall() == [
            (0,)
        ]


def test_no_way_in_without_a_listed_certificate(shared, tmp_path):
    access = shared.access("ana")
    for options in ({"sslmode": "disable"}, {"sslcert": "none", "sslkey": "none"}):
        with pytest.raises(DucksealError, match="needs TLS with a client certificate"):
            access.connect(**options)
    with pytest.raises(DucksealError, match="SSL"):
        access.connect(ssl_max_protocol_version="TLSv1.2")
    with pytest.raises(DucksealError, match="certificate verify failed"):
        access.connect(sslrootcert=str(shared.owner / "owner.crt"))
    with RawClient(access, {"duckseal_owner": "1"}) as client:
        assert b"only the data owner" in client.greeting[0][1]
    ok("owner", "init", "--folder", "stranger")
    shutil.copy(shared.owner / "trust.toml", "stranger")
    assert "another owner" in refused("owner", "lock", shared.address, "--folder", "stranger", *shared.options)

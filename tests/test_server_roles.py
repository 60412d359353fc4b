"""What an analyst cannot do, what the owner controls, and what the host learns."""

import json
import os
import shutil
import signal
import socket
import threading
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
import pytest
from serving import Deployment, RawClient
from support import KEYS, RUNTIME, ok, people, refused, run, wait_until, write_keys

from duckseal.data.encrypt import Request, encrypt
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing

ROLES = '[roles.hr]\ntables = ["*"]\nkeys = ["pii"]\n\n[roles.analyst]\ntables = ["people"]'


def deploy(folder, runtime, settings=""):
    """`secrets` has the footer key "finance", which is also the key of a column that no role is granted."""
    ring = KeyRing(write_keys(folder / "keys.toml", KEYS))
    pq.write_table(people(), folder / "people.parquet")
    source, dataset = str(folder / "people.parquet"), folder / "set"
    encrypt(source, dataset, Request("footer", {"email": "pii", "salary": "finance"}), ring)
    encrypt(source, dataset, Request("finance", table="secrets"), ring)
    deployment = Deployment(folder, runtime, dataset, folder / "keys.toml", settings)
    deployment.edit_policy('[roles.analyst]\ntables = ["*"]', ROLES)
    for user, role in (("ana", "analyst"), ("other", "analyst"), ("hr", "hr")):
        deployment.add_user(user, role)
    return deployment


@pytest.fixture(scope="module", params=["native", pytest.param(RUNTIME, marks=pytest.mark.gramine)])
def shared(request, tmp_path_factory):
    deployment = deploy(tmp_path_factory.mktemp("roles"), request.param)
    deployment.edit_policy("resident = []", 'resident = ["secrets"]')
    with deployment.running():
        deployment.unlock()
        yield deployment


@pytest.fixture
def fresh(tmp_path):
    with deploy(tmp_path, "native").running() as deployment:
        yield deployment


def columns(connection, table):
    return [column.name for column in connection.execute(f"FROM {table} LIMIT 1").description]


def test_a_role_sees_only_its_tables_and_columns(shared):
    with shared.connect("ana") as ana, shared.connect("hr") as hr:
        assert (columns(ana, "people"), columns(hr, "people")) == (["id", "region"], ["id", "region", "email"])
        assert (ana.execute("SHOW TABLES").fetchall(), hr.execute("SHOW TABLES").rowcount) == ([("people",)], 2)
        definition = ana.execute("SELECT sql FROM duckdb_views() WHERE view_name = 'people'").fetchone()[0]
        url = definition.split("'")[1]
        assert ana.execute(f"SELECT count(id) FROM read_parquet('{url}')").fetchall() == [(500,)]
        for connection, sql in [
            (ana, f"SELECT max(email) FROM read_parquet('{url}')"),
            (hr, f"SELECT max(salary) FROM read_parquet('{url}')"),
            (ana, f"SELECT stats(email) FROM read_parquet('{url}')"),
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege, match="is locked"):
                connection.execute(sql)
        with pytest.raises(psycopg.Error, match='has no table "secrets"'):
            ana.execute(f"FROM read_parquet('{url.replace('people', 'secrets')}')")


FORBIDDEN = [
    "CREATE TABLE t (n INT)",
    "CREATE OR REPLACE VIEW people AS SELECT 1",
    "CREATE MACRO sum(x) AS 0",
    "CREATE TEMPORARY SECRET s (TYPE http)",
    "CREATE INDEX i ON secrets (id)",
    "DROP VIEW people",
    "ALTER VIEW people RENAME TO gone",
    "DELETE FROM secrets",
    "WITH d AS (DELETE FROM secrets RETURNING *) FROM d",
    "COMMENT ON TABLE secrets IS 'x'",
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
    "FROM duckseal_keys()",
    "CALL duckseal_serve('x')",
]


def test_all_that_is_not_known_to_be_safe_is_refused(shared):
    spill = shared.home / "spill" if shared.runtime == "native" else "/.spill"
    with shared.connect("hr") as hr:
        for sql in FORBIDDEN:
            with pytest.raises(psycopg.Error) as error:
                hr.execute(sql.format(spill=spill, set=shared.folder / "set"))
            assert error.value.sqlstate in ("42501", "25006", "42883"), (sql, str(error.value))
        assert hr.execute("SELECT count(*) FROM people, secrets").fetchall() == [(250_000,)]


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


def test_no_key_is_sent_to_a_server_that_fails_attestation(fresh):
    assert "not the expected" in refused(*fresh.as_owner("unlock"), "--mrenclave", "cd" * 32)
    assert "Intel's root" in refused("owner", "unlock", fresh.address, "--collateral", "collateral.json")
    with pytest.raises(DucksealError, match="the server is locked"):
        fresh.connect("ana")
    assert len(ok("owner", "status").splitlines()) == 1


@pytest.mark.gramine
@pytest.mark.skipif(RUNTIME == "sgx", reason="this server is attested")
def test_a_measured_server_without_sgx_says_so_and_runs_nothing_from_the_host(tmp_path):
    deployment = deploy(tmp_path, "direct")
    assert "insecure__" not in Path("deployment/duckdb.manifest.sgx").read_text()
    assert '"run"' in Path("deployment/duckseal.service").read_text()
    assert "takes none from the host" in refused("run", "--", "-c", "SELECT 1")
    Path("deployment/runtime/.duckdbrc").write_text("SELECT 'ran' || 'init';\n")
    with deployment.running(stdin="SELECT 'ran' || 'stdin';\n"):
        assert "not attested" in refused("owner", "unlock", deployment.address)
        deployment.unlock()
        assert deployment.stop() == 0
    assert "NOT ATTESTED" in deployment.log
    assert "ranstdin" not in deployment.log
    assert "raninit" not in deployment.log
    ok("owner", "init", "--folder", "stranger")
    assert "another owner" in refused("owner", "expect", "--folder", "stranger", "--lock", "deployment/duckseal.lock")


def test_unlocking_again_moves_forward_only(fresh):
    fresh.unlock()
    shutil.copytree("set", "old_set")
    shutil.copytree("owner", "old_owner")
    ana, other, hr = (fresh.connect(user) for user in ("ana", "other", "hr"))
    policy = Path("owner/policy.toml")
    head, _, tail = policy.read_text().partition("[users.other]")
    policy.write_text(head + tail[tail.index("[users.hr]") :])
    ok("encrypt", "people.parquet", "set", "--table", "secrets", "--append", "--keys", "keys.toml", "--key", "finance")
    assert "dataset revision 3 and policy revision 2" in ok(*fresh.as_owner("unlock"))

    assert ana.execute("SELECT count(*) FROM people").fetchall() == [(500,)]
    for connection in (other, hr):
        with pytest.raises(psycopg.OperationalError):
            connection.execute("SELECT 1")
    assert fresh.connect("hr").execute("SELECT count(*) FROM secrets").fetchall() == [(1000,)]
    with pytest.raises(DucksealError, match="not in the policy"):
        fresh.connect("other")

    ok(*fresh.as_owner("lock"))
    with_old_owner = ["owner", "unlock", fresh.address, "--folder", "old_owner", *fresh.options]
    assert "revision 2 of the policy" in refused(*with_old_owner)
    shutil.copytree("set", "new_set")
    shutil.copy("old_set/_duckseal_catalog", "set")
    assert "revision 3 of the dataset" in refused(*with_old_owner)
    assert "already released revision 3" in refused(*fresh.as_owner("unlock"))
    fresh.edit_policy('"../set"', '"../new_set"')
    assert "rolled back" in refused(*fresh.as_owner("unlock"))


def test_policies_that_do_not_fit_or_make_no_sense(fresh):
    fresh.edit_policy('["pii"]', '["pi"]')
    assert 'Did you mean "pii"?' in refused(*fresh.as_owner("unlock"))
    fresh.edit_policy('["pi"]', '["pii"]\n[roles.third]')
    assert "planned for 2" in refused(*fresh.as_owner("unlock"))


def memory_of(pid):
    with Path(f"/proc/{pid}/mem").open("rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if line.split()[1].startswith("rw"):
                memory.seek(start)
                yield memory.read(end - start)


def test_lock_wipes_the_keys_and_ends_connections(tmp_path, monkeypatch):
    for name in KEYS:
        monkeypatch.setitem(KEYS, name, os.urandom(32))
    with deploy(tmp_path, "native").running() as server:
        server.unlock()
        ana = server.connect("ana")
        ana.execute("FROM people")

        def holds_a_key():
            forms = [form for key in KEYS.values() for form in (key, key.hex().encode())]
            return any(form in region for region in memory_of(server.pid) for form in forms)

        assert holds_a_key()
        assert "wiped its keys" in ok(*server.as_owner("lock"))
        assert not holds_a_key()
        with pytest.raises(psycopg.OperationalError):
            ana.execute("SELECT 1")


def test_after_a_kill_it_comes_back_locked_and_the_owner_is_warned(fresh):
    fresh.unlock()
    os.kill(fresh.pid, signal.SIGKILL)
    fresh.process.communicate()
    assert "HAS NOT CONFIRMED a lock" in refused(*fresh.as_owner("lock"))
    fresh.start()
    with pytest.raises(DucksealError, match="the server is locked"):
        fresh.connect("ana")
    fresh.add_user("new", "hr")
    warning = run(*fresh.as_owner("unlock")).stderr
    assert "HAS NOT CONFIRMED the current policy" in warning
    ok("owner", "forget", warning.split()[-1])
    assert "HAS NOT" not in run(*fresh.as_owner("lock")).stderr


def test_sigterm_lets_a_running_query_finish(tmp_path, runtime):
    with deploy(tmp_path, runtime).running() as server:
        server.unlock()
        busy, idle, rows = server.connect("ana"), server.connect("other"), []
        (log,) = (server.home / "audit").iterdir()
        before = log.stat().st_size
        query = threading.Thread(
            target=lambda: rows.extend(busy.execute("SELECT sleep_ms(1500), count(*) FROM people"))
        )
        query.start()
        wait_until(lambda: log.stat().st_size > before)
        assert server.stop() == 0
        query.join()
    assert (rows[0][1], "the keys are wiped" in server.log) == (500, True)
    with pytest.raises(psycopg.OperationalError):
        idle.execute("SELECT 1")


def test_limits_give_quick_errors(tmp_path, runtime):
    with deploy(tmp_path, runtime, "max_connections = 2\nidle_seconds = 3\nquery_seconds = 1").running() as server:
        server.unlock()
        access = server.access("ana")
        stalled = socket.create_connection((access.server.host, access.server.port))
        with RawClient(access) as idle, access.connect(autocommit=True) as slow:
            with pytest.raises(DucksealError, match="all the connections"):
                access.connect()
            with pytest.raises(psycopg.errors.QueryCanceled, match="query_seconds"):
                slow.execute("SELECT max(hash(range)) FROM range(1000000000000)")
            assert b"C57P05" in idle.receive()[0][1]
        assert b"handshake took too long" in stalled.recv(200)


def test_the_audit_log_is_the_owners_alone_and_shows_gaps(fresh):
    fresh.unlock()
    with fresh.connect("ana") as ana:
        ana.execute("SELECT 'needle', %s FROM people", ["thimble"])
        for sql in ("FROM nowhere", "ATTACH 'x'"):
            with pytest.raises(psycopg.Error):
                ana.execute(sql)
    fresh.stop()
    (log,) = Path("audit").iterdir()
    assert not any(
        word in log.read_bytes() or word.decode() in fresh.log for word in (b"needle", b"nowhere", b"analyst")
    )
    records = [json.loads(line) for line in ok("owner", "log", "audit", "--json").splitlines()]
    assert [record["event"] for record in records] == ["unlock", "query", "query", "refused", "lock"]
    assert (records[1]["user"], records[1]["$1"], records[2]["sql"]) == ("ana", "thimble", "FROM nowhere")

    data = log.read_bytes()
    second = data.index(b"\n") + 1
    second += 4 + int.from_bytes(data[second : second + 4])
    third = second + 4 + int.from_bytes(data[second : second + 4])
    for changed, message in (
        (data[:second] + data[third:], "record 2 follows"),
        (data[: third - 1] + bytes([data[third - 1] ^ 1]) + data[third:], "altered"),
    ):
        log.write_bytes(changed)
        assert message in refused("owner", "log", log)


def test_nothing_runs_without_its_audit_record(fresh):
    Path("audit").rmdir()
    assert "audit record could not be written" in refused(*fresh.as_owner("unlock"))
    with pytest.raises(DucksealError, match="the server is locked"):
        fresh.connect("ana")

"""Clients that take long to install. Each does the same to duckseal and to a real PostgreSQL."""

import datetime
import os
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from tests.harness.commands import ok
from tests.harness.options import CLIENTS
from tests.harness.postgresql import SALES

pytestmark = [pytest.mark.only_in("clients"), pytest.mark.needs("clients")]
PROGRAMS = Path(__file__).parent / "clients"
TOTAL = sum(range(SALES + 1))


def output_of(command, url):
    environment = os.environ | {"DATABASE_URL": url, "NODE_PATH": str(CLIENTS / "node_modules"), "TZ": "Asia/Kolkata"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("command", [["node", PROGRAMS / "node.js"], [f"{CLIENTS}/pgx"]], ids=["node", "pgx"])
def test_node_postgres_and_pgx(pair, command):
    assert pair.both(lambda url: output_of(command, url)).endswith(f"{TOTAL}\n")


def test_sequelize(pair):
    output = pair.both(lambda url: output_of(["node", PROGRAMS / "sequelize.js"], url))
    assert '"amount":{"type":"NUMERIC"' in output


def test_dbplyr(pair):
    output = pair.both(lambda url: output_of(["Rscript", "--vanilla", PROGRAMS / "dbplyr.R"], url))
    assert "north" in output


def test_node_postgres_takes_its_url_from_attest_and_checks_the_server(fresh):
    fresh.unlock()
    printed = ok("attest", fresh.address, "--identity", fresh.owner / "users/ana", *fresh.options)
    (url,) = re.findall(r"(?m)^Node\.js: +(.*)$", printed)
    script = """const pool = new (require("pg").Pool)({ connectionString: process.env.DATABASE_URL });
        pool.query("SELECT current_user AS name").then((result) => result.rows[0].name, (error) => error.code)
            .then(console.log).finally(() => pool.end())"""
    assert output_of(["node", "-e", script], url) == "ana\n"
    fresh.stop()
    fresh.start()  # With a key that nobody has attested.
    fresh.unlock()
    assert output_of(["node", "-e", script], url) in ("DEPTH_ZERO_SELF_SIGNED_CERT\n", "CERT_SIGNATURE_FAILURE\n")


@pytest.mark.parametrize("options", ["", "UseDeclareFetch=1;Fetch=999"])
def test_psqlodbc(pair, options):
    import pyodbc

    def use(url):
        place = "Server={host};Port={port};Database={dbname};Uid={user};Pwd={password}"
        settings = place.format_map({"password": ""} | conninfo_to_dict(url))
        connection = pyodbc.connect(f"Driver={{PostgreSQL Unicode}};{settings};{options}")
        cursor = connection.cursor()
        seen = cursor.tables(schema="public").fetchall()
        for table in ("sales", "Things"):
            seen += [column[:18] for column in cursor.columns(table)]  # The standard's; the table's OID follows.
            seen += cursor.primaryKeys(table).fetchall()
            seen += cursor.statistics(table).fetchall() + cursor.foreignKeys(table).fetchall()
            seen += cursor.execute(f'SELECT * FROM "{table}" ORDER BY id LIMIT 3').fetchall()
        query = "SELECT id FROM sales WHERE amount > ? AND day < ? AND region = ? ORDER BY id LIMIT 3"
        seen += cursor.execute(query, Decimal("5.005"), datetime.date(2024, 6, 1), "north").fetchall()
        assert sum(row.id for row in cursor.execute("SELECT id FROM sales")) == TOTAL
        connection.close()
        return list(map(tuple, seen))

    pair.both(use)


def test_postgres_fdw(pair):
    queries = [
        'SELECT * FROM "Things" ORDER BY id',
        """SELECT region, count(*), sum(amount) FROM sales
           WHERE id = ANY('{1,2,501}') AND amount <> 5.005 GROUP BY 1 ORDER BY 1""",
        """SELECT s.tags, t.note FROM sales s
           JOIN "Things" t ON s.id = t.id + length(t.note) AND random() < 2 ORDER BY s.id""",
        "SELECT (SELECT seen FROM sales WHERE id = n) FROM generate_series(1, 3) n",
        "SELECT sum(id) FROM sales WHERE random() < 2",
    ]
    with psycopg.connect(pair.theirs, user="owner") as connection, connection.transaction(force_rollback=True):
        expected = [connection.execute(query).fetchall() for query in queries]
        place = {name: sql.Literal(value) for name, value in conninfo_to_dict(pair.ours).items()}
        setup = """CREATE EXTENSION postgres_fdw; CREATE SCHEMA remote; SET search_path = remote;
            CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host {host}, port {port}, dbname {dbname});
            CREATE USER MAPPING FOR owner SERVER s OPTIONS (user {user}, password {password});
            IMPORT FOREIGN SCHEMA public FROM SERVER s INTO remote"""
        connection.execute(sql.SQL(setup).format(**place))
        assert [connection.execute(query).fetchall() for query in queries] == expected


@pytest.mark.parametrize("options", [[], ["-t", "sales", "--inserts"]])
def test_pg_dump(pair, options):
    def dump(url):
        text = output_of([CLIENTS / "postgresql-18/bin/pg_dump", "--no-owner", "--no-acl", *options, url], url)
        return [line for line in text.splitlines() if line and not line.startswith(("--", "\\", "COMMENT ON SCHEMA"))]

    assert len(pair.both(dump)) > SALES

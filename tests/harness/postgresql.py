"""The same tables in a duckseal server and in a real PostgreSQL, which says what the right answers are."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, repeat

import duckdb
import psycopg
from psycopg import pq

from tests.harness.commands import ok
from tests.harness.dataset_storage import at
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.needs import postgresql_programs
from tests.harness.network import free_port
from tests.harness.servers import Deployment
from tests.harness.waiting import wait_until

SALES = 50_000
# Both dialects take these.
TABLES = f"""
CREATE TABLE sales (id int4, region text, amount numeric(10,2), day date, sold timestamp, seen timestamptz,
                    tags text[]);
INSERT INTO sales
SELECT n, (ARRAY['north', 'south', 'east_1'])[n % 3 + 1], n * 0.01, DATE '2024-01-01' + (n % 366)::int4,
       TIMESTAMP '2024-01-01' + n * INTERVAL '1 hour', TIMESTAMPTZ '2024-01-01 00:00:00+00' + n * INTERVAL '10 minutes',
       ARRAY['t' || n % 2, 'all']
FROM generate_series(1, {SALES}) AS numbers(n);
CREATE TABLE "Things" (id int8, flag bool, small int2, single float4, wide float8, "Exact Value" numeric(20,4),
                       note text, clock time, token uuid, counts int4[], "order" bytea);
INSERT INTO "Things" VALUES
  (1, true, -7, 1.5, 1e100, -1234567890123456.0001, 'it''s "quoted", ünï', '23:59:59.25',
   '12345678-90ab-cdef-1234-567890abcdef', ARRAY[1, NULL, 3], 'ab'),
  (2, false, 0, 0.1, -0.000012, 0.5, 'tab' || chr(9) || 'line' || chr(10) || 'back\\slash', '00:00:00', NULL,
   ARRAY[]::int4[], ''),
  (3, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, NULL, NULL);
"""


def answers(url):
    return pq.PGconn.ping(url.encode()) == pq.Ping.OK


@contextmanager
def running():
    """Yields the URL of its superuser. It refuses to run as root."""
    account = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="duckseal-postgresql-") as folder:
        if account:
            shutil.chown(folder, **account)
        initdb = [
            postgresql_programs() / "initdb",
            "-D",
            folder,
            "-U",
            "owner",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C.UTF-8",
            "-N",
        ]
        subprocess.run(initdb, cwd=folder, capture_output=True, check=True, **account)
        port = free_port()
        settings = [
            "listen_addresses=127.0.0.1",
            f"port={port}",
            "unix_socket_directories=",
            "timezone=UTC",
            "fsync=off",
        ]
        command = [postgresql_programs() / "postgres", "-D", folder, *(f"--{setting}" for setting in settings)]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, **account) as server:
            try:
                url = f"postgresql://owner@127.0.0.1:{port}/postgres"
                wait_until(lambda: answers(url))
                yield url
            finally:
                server.send_signal(signal.SIGQUIT)


def fill(superuser):
    """Returns the URL of a user who may read the tables."""
    with psycopg.connect(superuser, autocommit=True) as connection:
        connection.execute("CREATE DATABASE duckseal")
    url = superuser.removesuffix("postgres") + "duckseal"
    with psycopg.connect(url) as connection:
        connection.execute(TABLES)
        connection.execute("CREATE USER ana; GRANT SELECT ON ALL TABLES IN SCHEMA public TO ana")
    return url.replace("owner@", "ana@")


def deploy_tables(folder, runtime="native"):
    keys = write_keys(folder / "keys.toml", KEYS)
    with duckdb.connect() as source:
        source.execute(TABLES)
        for table in ("sales", "Things"):
            source.table(f'"{table}"').write_parquet(str(folder / f"{table}.parquet"))
            ok(
                "encrypt",
                folder / f"{table}.parquet",
                at(folder / "set"),
                "--keys",
                keys,
                "--key",
                "footer",
                "--table",
                table,
            )
    server = Deployment(folder, runtime, folder / "set", keys, "max_roles = 1")
    for user in ("ana", "other"):
        server.add_user(user, "analyst")
    return server


def difference(expected, found):
    if isinstance(expected, str):
        expected, found = expected.splitlines(), found.splitlines()
    if not isinstance(expected, list):
        expected, found = [expected], [found]
    return "\n".join(
        f"PostgreSQL: {a!r}\nduckseal:   {b!r}"
        for a, b in zip(expected, chain(found, repeat(None)), strict=False)
        if a != b
    )[:3000]


@dataclass
class Pair:
    server: Deployment
    # Through the proxy.
    ours: str
    theirs: str

    def both(self, ask):
        """Asserts that `ask(url)` gives the same for both, and returns that."""
        expected, found = ask(self.theirs), ask(self.ours)
        assert found == expected, difference(expected, found)
        return expected


def outcome_of(result):
    """All that a client can tell from one result, apart from names and the words of an error."""
    if result.status == pq.ExecStatus.FATAL_ERROR:
        return result.error_field(pq.DiagnosticField.SQLSTATE).decode(), Remark(result.error_message)
    rows = [[result.get_value(row, column) for column in range(result.nfields)] for row in range(result.ntuples)]
    return result.command_status, rows


def play(pair, script, **options):
    """Each line is one message. Its last result counts, with the state and the settings that the client is told."""

    def transcript(url):
        with psycopg.connect(url, **options) as connection:
            pg, lines = connection.pgconn, []
            for line in filter(None, map(str.strip, script.splitlines())):
                outcome = outcome_of(pg.exec_(line.encode()))
                reported = [pg.parameter_status(name) for name in (b"TimeZone", b"application_name", b"IntervalStyle")]
                lines.append((line, outcome, pg.transaction_status, reported))
            return lines

    return pair.both(transcript)


class Remark:
    """It shows in a failure, and equals any other."""

    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return isinstance(other, Remark)

    def __repr__(self):
        return repr(self.text)

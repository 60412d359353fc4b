"""A duckseal server and a real PostgreSQL with the same table, and the way to ask both."""

from contextlib import closing, contextmanager

import psycopg
import pyarrow.parquet
from psycopg import pq, sql

from duckseal.ingest.encrypt import Request, encrypt
from duckseal.keys.ring import KeyRing
from tests.dialect import judge, table
from tests.dialect.judge import LOST, Answer, Refusal
from tests.harness import postgresql
from tests.harness.dataset_storage import located
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.servers import Deployment


def _text(value):
    return None if value is None else value.decode(errors="backslashreplace")


def _reply(result):
    if result.status == pq.ExecStatus.FATAL_ERROR:
        state = _text(result.error_field(pq.DiagnosticField.SQLSTATE)) or LOST
        return Refusal(state, _text(result.error_message).removeprefix("ERROR:").strip())
    columns = range(result.nfields)
    rows = tuple(tuple(_text(result.get_value(row, column)) for column in columns) for row in range(result.ntuples))
    return Answer(tuple(_text(result.fname(column)) for column in columns), tuple(map(result.ftype, columns)), rows)


def _send(connection, statement):
    if not statement.parameters:
        return connection.exec_(statement.sql.encode())
    values = [None if each.text is None else each.text.encode() for each in statement.parameters]
    return connection.exec_params(statement.sql.encode(), values, [each.oid for each in statement.parameters])


class Sessions:
    """With one server, a session for each time zone."""

    def __init__(self, connect):
        self._connect, self._by_zone = connect, {}

    def _session(self, zone):
        if zone not in self._by_zone:
            session = self._connect()
            session.execute(sql.SQL("SET TimeZone = {}").format(zone))
            session.execute("SET statement_timeout = '20s'")
            self._by_zone[zone] = session
        return self._by_zone[zone]

    def ask(self, statement):
        try:
            connection = self._session(statement.zone).pgconn
            reply = _reply(_send(connection, statement))
        except psycopg.OperationalError as error:
            return Refusal(LOST, str(error))
        if connection.status == pq.ConnStatus.BAD:
            return Refusal(LOST, reply.message)
        if connection.transaction_status == pq.TransactionStatus.INERROR:
            connection.exec_(b"ROLLBACK")
        return reply

    def close(self):
        while self._by_zone:
            self._by_zone.popitem()[1].close()


class Servers:
    def __init__(self, postgresql_url, deployment):
        self.deployment = deployment
        self.theirs = Sessions(lambda: psycopg.connect(postgresql_url, autocommit=True, options="-c jit=off"))
        self.ours = Sessions(lambda: self._access.connect(autocommit=True))
        self._unlock()

    def _unlock(self):
        self.deployment.unlock()
        self._access = self.deployment.access("ana")

    def compare(self, statement):
        verdict = judge.compare(self.theirs.ask(statement), self.ours.ask(statement), statement.tolerance)
        if isinstance(verdict.ours, Refusal) and verdict.ours.state == LOST:
            # The server may have crashed, and the cases after this one still count.
            self.close()
            self.deployment.stop()
            self.deployment.start()
            self._unlock()
        return verdict

    def close(self):
        self.theirs.close()
        self.ours.close()


def _deploy(folder, rows):
    keys, source = write_keys(folder / "keys.toml", KEYS), folder / f"{table.NAME}.parquet"
    pyarrow.parquet.write_table(rows, source)
    encrypt(str(source), located(folder / "set"), Request("footer"), KeyRing(keys))
    deployment = Deployment(folder, "native", folder / "set", keys, "max_roles = 1")
    deployment.add_user("ana", "analyst")
    return deployment


@contextmanager
def running(folder):
    with postgresql.running() as url:
        with psycopg.connect(url, autocommit=True) as connection:
            rows = table.create(connection)
        with _deploy(folder, rows).running() as deployment, closing(Servers(url, deployment)) as servers:
            yield servers

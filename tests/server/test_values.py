"""No value, however deep or huge, ends a server. Natively an overflow hits a guard page, so it shows as a crash."""

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from tests.harness.servers import deploy
from tests.server import hostile_values

pytestmark = pytest.mark.only_in("values")
SHARES = 8


def connect(server):
    """The lock ends a query that has outlived its connection, and gives back the heap."""
    server.lock()
    server.unlock()
    connection = server.connect("ana", prepare_threshold=None)
    for statement in hostile_values.SET_UP:
        connection.execute(statement)
    return connection


def survives(server, pid):
    try:
        server.access("ana")
        return server.pid == pid
    except (DucksealError, ValueError):
        return False


@pytest.mark.parametrize("share", range(SHARES))
def test_every_function_and_cast_survives_deep_and_huge_values(tmp_path, share):
    fatal, answered = [], 0
    with deploy(tmp_path, "native", "query_seconds = 1").running() as server:
        connection, pid = connect(server), server.pid
        statements = hostile_values.statements(connection)[share::SHARES]
        for statement in statements:
            try:
                connection.execute(statement)
                answered += 1
            except psycopg.Error:
                if not connection.broken:
                    continue
                if not survives(server, pid):
                    fatal.append(statement[:200])
                    server.await_line("Starting it again")
                    server.await_line("listening on")
                connection, pid = connect(server), server.pid
    assert fatal == []
    assert answered > len(statements) / 4

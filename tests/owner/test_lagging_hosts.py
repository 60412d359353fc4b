"""What is granted after a table has changed is not served from the table as it was before."""

import psycopg
import pyarrow as pa
import pytest

from tests.harness.commands import ok
from tests.harness.datasets import store
from tests.harness.edits import edit
from tests.harness.owner_service import Service, connect_once_ready
from tests.harness.servers import Deployment
from tests.harness.waiting import wait_until

BEFORE = """
[roles.steady]
views.ids = "SELECT id FROM t"
[roles.viewer]
[roles.reader]
[roles.keyholder]
tables = ["t"]
keys = []
"""
LATER = {
    "[roles.viewer]": '[roles.viewer]\nviews.every = "FROM t"\nqueries.notes.sql = "SELECT note FROM t"',
    "[roles.reader]": '[roles.reader]\ntables = ["*"]',
    'tables = ["t"]\nkeys = []': 'tables = ["t"]\nkeys = ["pii"]',
}
ASKED = [("viewer", "FROM every"), ("viewer", "FROM notes()"), ("reader", "FROM t"), ("keyholder", "SELECT ssn FROM t")]


def test_a_host_that_lags_serves_no_new_grant_from_before_a_column_was_dropped(keys, tmp_path):
    store(pa.table({"id": [1], "note": ["secret"], "ssn": ["secret"]}), column_keys={"pii": "ssn"})
    ok("push", "set", "hosted", "--keys", keys)
    server = Deployment(tmp_path, "native", "set", "keys.toml")
    settings = tmp_path / "duckseal.toml"
    settings.write_text(settings.read_text().replace('set"', 'hosted"'))
    server.edit_policy('[roles.analyst]\ntables = ["*"]\nkeys = []', BEFORE)
    for role in ("steady", "viewer", "reader", "keyholder"):
        server.add_user(role, role)

    with server.running():
        with Service(server):
            steady = connect_once_ready(server, "steady")
            edit("alter", "t", drop_columns=["note", "ssn"])
            later = pa.table({"id": [2], "note": ["open"], "ssn": ["open"]})
            store(later, append=True, column_keys={"pii": "ssn"}, no_column_keys=["note"])
            for old, new in LATER.items():
                server.edit_policy(old, new)
            ok("owner", "unlock")
        with Service(server):
            ok("owner", "unlock")
            for role, sql in ASKED:
                with pytest.raises(psycopg.ProgrammingError):
                    connect_once_ready(server, role).execute(sql)
            assert steady.execute("FROM ids").fetchall() == [(1,)]

            ok("push", "set", "hosted", "--keys", keys)
            wait_until(lambda: len(steady.execute("FROM ids").fetchall()) == 2)
            ok("owner", "unlock")
            for role, sql in ASKED:
                rows = repr(connect_once_ready(server, role).execute(sql).fetchall())
                assert "open" in rows and "secret" not in rows

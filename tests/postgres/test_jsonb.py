"""jsonb in temporary tables, and Django's JSONField on those and on an encrypted table's JSON."""

import json
import subprocess
import sys
from pathlib import Path

import duckdb
import psycopg
import pytest

from tests.harness.commands import ok
from tests.harness.dataset_storage import at
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.servers import Deployment, proxy

DJANGO_PROGRAM = Path(__file__).parent / "clients" / "django_json.py"
DOCUMENTS = [
    '{"name": "Ada", "size": 10, "tags": ["a", "b"], "owner": {"city": "Köln", "floors": [1, 2]}}',
    '{"tags":[],"size":9.0,"name":"bob","owner":null}',
    '{"name": "10", "size": 100, "$.size": true}',
    '["first", {"size": 1}]',
    None,
]


@pytest.mark.parametrize("form", ["text", "binary"])
def test_copy_takes_and_gives_jsonb(pair, form):
    def copied(url):
        with psycopg.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("CREATE TEMP TABLE documents (id int, data jsonb)")
            with cursor.copy(f"COPY documents FROM STDIN (FORMAT {form})") as copy:
                copy.set_types(["int4", "jsonb"])
                for number, text in enumerate(DOCUMENTS):
                    copy.write_row([number, text and json.loads(text)])
            with cursor.copy(f"COPY (SELECT * FROM documents ORDER BY data) TO STDOUT (FORMAT {form})") as copy:
                return b"".join(copy)

    assert b'{"name": "bob", "size": 9.0, "tags": [], "owner": null}' in pair.both(copied)


def django_sees(url, table):
    command = [sys.executable, "-B", DJANGO_PROGRAM, url, table, json.dumps(DOCUMENTS)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture
def with_documents(tmp_path):
    source, keys = tmp_path / "documents.parquet", write_keys(tmp_path / "keys.toml", KEYS)
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE documents (id int, data json)")
        connection.executemany("INSERT INTO documents VALUES (?, ?)", list(enumerate(DOCUMENTS)))
        connection.table("documents").write_parquet(str(source))
    ok("encrypt", source, at(tmp_path / "set"), "--keys", keys, "--key", "footer")
    server = Deployment(tmp_path, "native", tmp_path / "set", keys, "max_roles = 1")
    server.add_user("ana", "analyst")
    with server.running():
        server.unlock()
        with proxy(server) as url:
            yield url


def test_djangos_json_field(pair, with_documents):
    expected = pair.both(lambda url: django_sees(url, "temporary"))
    assert "order [2, 0, 1]" in expected
    assert django_sees(with_documents, "encrypted") == expected

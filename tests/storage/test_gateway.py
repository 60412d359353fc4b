"""The gateway as its launcher runs it: what it serves and fetches, its cache, and its life."""

import json
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
from contextlib import closing
from pathlib import Path
from unittest import mock

import duckdb
import psycopg
import pyarrow.parquet as pq
import pytest

import duckseal
from duckseal.base.sizes import MIB
from duckseal.storage import locations
from duckseal.storage.gateway.process import Gateway
from duckseal.storage.gateway.protocol import Status
from scripts.loopback.s3_server import Answer
from tests.harness.commands import ok, refused, sql
from tests.harness.servers import Deployment
from tests.harness.tables import people
from tests.harness.waiting import wait_until

KEYED = ["--keys", "keys.toml"]
TOTAL = "SELECT sum(a)::VARCHAR AS total FROM t"


@pytest.fixture
def wide(lake, monkeypatch):
    """20 row groups of four columns that do not compress. Returns the answer to TOTAL."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("home").absolute()))
    columns = ", ".join(f"hash(range, '{name}') AS {name}" for name in "abcd")
    table = duckdb.sql(f"SELECT {columns} FROM range(400000)").to_arrow_table()
    pq.write_table(table, "t.parquet", row_group_size=20_000, use_dictionary=False)
    lake.store("t.parquet")
    return [{"total": str(sum(table["a"].to_pylist()))}]


def total(lake, *options, query=TOTAL):
    return sql(query, *KEYED, "--dataset", lake.url(), *options)


def cached():
    return list(Path("home/duckseal/spill/cache").glob("*/*"))


def fetched(requests):
    return sum(exchange.received for exchange in requests if exchange.key.endswith(".parquet"))


def test_only_the_needed_columns_are_fetched_and_only_once(lake, wide, runtime):
    answers = []
    cold, warm = (lake.requests_of(lambda: answers.append(total(lake, "--runtime", runtime))) for _ in range(2))
    assert answers == [wide, wide]
    assert (400_000 * 8 < fetched(cold) < 400_000 * 8 * 1.05, fetched(warm)) == (True, 0)


def test_later_row_groups_are_asked_for_before_the_scan_needs_them(lake, wide):
    """No piece comes until the provider has been asked for more than DuckDB has threads to ask for."""
    waiting = []

    def hold_back(exchange, ask_store):
        if re.fullmatch(r"bytes=\d+-\d+", exchange.headers.get("range", "")):
            waiting.append(exchange)
            wait_until(lambda: len(waiting) >= 5, 5)
        return ask_store()

    lake.proxy.meddle = hold_back
    assert total(lake, query=f"SET threads = 1; SET async_threads = 0; {TOTAL}") == wide
    assert len({exchange.headers["range"] for exchange in waiting}) == len(waiting)


def test_the_cache_keeps_to_its_limit_and_holds_only_ciphertext(lake, wide):
    everything = "SELECT count(*) AS n FROM t WHERE hash(a, b, c, d) <> 1"
    for limit in (6, 4):
        assert total(lake, "--cache-size", f"{limit}M", query=everything) == [{"n": 400_000}]
        assert MIB < sum(path.stat().st_size for path in cached()) <= limit * MIB
    stored = b"".join(lake.read(f"set/{name}") for name in lake.names())
    assert all(path.read_bytes()[16:] in stored for path in cached())


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_cache_is_mended(lake, wide, damage):
    assert total(lake) == wide
    for path in cached():
        content = path.read_bytes()
        if damage == "delete":
            shutil.rmtree(path.parent, ignore_errors=True)
            break
        at = len(content) - 100
        path.write_bytes(content[:at] + (b"" if damage == "cut" else bytes([content[at] ^ 1]) + content[at + 1 :]))
    assert total(lake) == wide


def test_a_file_that_is_damaged_in_the_bucket_fails_until_it_is_restored(lake, wide):
    (name,) = lake.names("set/t")
    whole = lake.read(f"set/t/{name}")
    lake.write(f"set/t/{name}", whole[:1000] + bytes(8) + whole[1008:])
    assert re.search(rf"{name}.* fails authentication", refused("sql", *KEYED, "--dataset", lake.url(), "-c", TOTAL))
    lake.write(f"set/t/{name}", whole)
    assert total(lake) == wide


@pytest.mark.parametrize("change", ["keep-old", "rotate"])
def test_a_reader_of_the_earlier_revision_goes_on(lake, wide, change):
    with duckseal.connect("keys.toml", dataset=lake.url()) as connection:
        assert connection.execute("SELECT count(b) FROM t").fetchone() == (400_000,)
        if change == "rotate":
            ok("keys", "rotate", lake.url(), *KEYED, "--to", "finance")
        else:
            lake.store(people(), replace_table=True, keep_old=True)
        for _ in range(2):
            assert connection.execute(TOTAL).fetchone() == (wide[0]["total"],)


def test_a_struct_is_read_field_by_field(lake):
    for _ in range(2):
        lake.store(duckdb.sql("SELECT {small: range % 2, large: hash(range)} AS s FROM range(200000)"), append=True)
    assert fetched(lake.requests_of(lambda: lake.rows("SELECT sum(s.small) FROM t"))) < 200_000


def ask(ticket, **request):
    """The reply's status and body, or None if the connection was closed."""
    with socket.create_connection(("127.0.0.1", ticket["port"])) as connection, connection.makefile("rb") as stream:
        connection.sendall(
            json.dumps({"number": 7, "pass": ticket["pass"], "mode": "cached"} | request).encode() + b"\n"
        )
        if not (header := stream.read(24)):
            return None
        _, status, _, length = struct.unpack("<4sIQQ", header)
        return Status(status), stream.read(length)


def test_it_serves_only_its_dataset_and_only_with_the_ticket(lake):
    for name in ("set/a", "set2/a", "secret"):
        lake.write(name, name.encode())
    with closing(Gateway(Path("spill"))) as gateway:
        gateway.serve({"gateway://data": locations.parse(lake.url())})
        ticket = json.loads(gateway.ticket())
        status, body = ask(ticket, ask="open", path="gateway://data/a")
        assert (status, body[16:]) == (Status.DONE, b"set/a")
        assert ask(ticket, ask="list", path="gateway://data/**") == (Status.DONE, b"gateway://data/a\0")
        lake.proxy.log.clear()
        for wrong in ("", "0" * 64, None, ticket["pass"][:-1]):
            assert ask(ticket | {"pass": wrong}, ask="open", path="gateway://data/a") is None
        outside = [
            "gateway://data/../secret",
            "gateway://data2/a",
            "gateway://data//a",
            lake.url("secret"),
            "/etc/hosts",
        ]
        for path in outside:
            for kind in ("open", "list", "read"):
                assert ask(ticket, ask=kind, path=path, version=0, ranges=[[0, 1]]) == (Status.NOT_SERVED, b"")
        assert (
            ask(ticket, ask="read", path="gateway://data/a", version=0, ranges=[[0, 1 << 40]])[0] == Status.NOT_SERVED
        )
        assert lake.proxy.log == []


def server_for(lake, runtime):
    Path("server").mkdir()
    with mock.patch("tests.harness.servers.located", lambda _: locations.parse(lake.url())):
        return Deployment("server", runtime, "set", "keys.toml")


def descendants(pid):
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()
    ]
    return [each for child in children for each in (child, *descendants(child))]


def gateways_of(server):
    found = descendants(server.process.pid)
    return [pid for pid in found if b"storage.gateway" in Path(f"/proc/{pid}/cmdline").read_bytes()]


@pytest.mark.only_in("slow", runtime="direct")
def test_a_server_outlasts_its_gateway_and_has_no_credentials(lake, wide, runtime, minio):
    server = server_for(lake, runtime)
    server.add_user("ana", "analyst")
    with server.running():
        server.unlock()
        (gateway,) = gateways_of(server)
        others = set(descendants(server.process.pid)) - {gateway}
        assert [minio.secret.encode() in Path(f"/proc/{pid}/environ").read_bytes() for pid in others] == [False]
        (ticket,) = server.home.glob("spill/*.gateway")
        assert ticket.stat().st_mode & 0o777 == 0o600
        with server.connect("ana") as ana:
            os.kill(gateway, signal.SIGKILL)
            assert ana.execute(TOTAL).fetchone() == (wide[0]["total"],)
            with pytest.raises(psycopg.Error, match=r"reads only its dataset|file system operations are disabled"):
                ana.execute("FROM read_parquet('gateway://data/t/*')")

            lake.proxy.meddle = lambda *_: Answer.refusal(400, "ExpiredToken")
            with pytest.raises(
                psycopg.Error, match=r"part-.*parquet.* credentials are wrong or have expired"
            ) as caught:
                ana.execute("SELECT sum(c) FROM t")
            assert lake.prefix not in str(caught.value)
            lake.proxy.stop_meddling()
            ana.execute("SELECT sum(c) FROM t")
        server.lock()
        server.unlock()
        (gateway,) = gateways_of(server)
    assert all(part in server.log for part in ("the gateway ended", "(400 ExpiredToken)"))
    assert (ticket.exists(), Path(f"/proc/{gateway}").exists()) == (False, False)


def test_a_gateway_ends_with_a_launcher_that_is_killed(lake, wide):
    with server_for(lake, "native").running() as server:
        server.unlock()
        (gateway,) = gateways_of(server)
        ended = os.pidfd_open(gateway)
        server.process.kill()
        wait_until(lambda: select.select([ended], [], [], 0)[0])


def test_wrong_credentials_end_the_start(lake, wide, monkeypatch):
    server = server_for(lake, "native")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "does not accept the credentials" in refused("run", server.folder / "duckseal.toml")


@pytest.mark.gramine
@pytest.mark.only_in("slow")
def test_the_measurement_knows_nothing_of_the_bucket(lake, wide, monkeypatch):
    def mrenclave(folder, settings):
        Path("duckseal.toml").write_text(f'owner = "owner/owner.crt"\nmemory = "2G"\n{settings}')
        return re.search(r"MRENCLAVE (\w+)", ok("build", folder))[1]

    ok("owner", "init", "--dataset", lake.url())
    first = mrenclave("first", f'data = "{lake.url()}"')
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
    assert mrenclave("second", 'data = "gs://other/place"\ncache_size = "1G"') == first
    assert f"MRENCLAVE {first}" in ok("build", "again", "--lock", "second/duckseal.lock")
    assert Path("again/duckseal.lock").read_text() == Path("second/duckseal.lock").read_text()
    assert "EnvironmentFile" in Path("first/duckseal.service").read_text()
    by_hand = subprocess.run(["gramine-direct", "duckdb"], cwd="first", capture_output=True, text=True, check=False)
    assert "Start it with `duckseal run`" in by_hand.stdout + by_hand.stderr


@pytest.mark.gramine
def test_a_built_shell_reads_a_bucket(lake, wide):
    ok("init", "--data", lake.url())
    ok("build", "--unsigned")
    shutil.copy("keys.toml", "deployment")
    statements = f"PRAGMA duckseal_open_dataset('{lake.url()}'); {TOTAL}"
    for runtime in ("direct", "native"):
        assert wide[0]["total"] in ok("run", "--runtime", runtime, "--", "-c", statements)

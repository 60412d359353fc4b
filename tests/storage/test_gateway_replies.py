"""The extension against a gateway that lies. It is written from docs/reference/formats.md, and serves a folder."""

import json
import re
import socketserver
import struct
import threading
import time
from pathlib import Path

import pytest

from duckseal.dataset.seen import SeenRevision
from duckseal.storage.locations import BucketUrl
from tests.harness.commands import run
from tests.harness.datasets import store
from tests.harness.tables import people

QUERY = "SELECT sum(id)::VARCHAR || ' ' || max(email) AS answer FROM t"
RIGHT = "199990000 user019999@example.test"


def framed(request, body, status=0, length=None, number=None):
    number = request["number"] if number is None else number
    header = struct.pack("<4sIQQ", b"DSG1", status, number, len(body) if length is None else length)
    return header + body + struct.pack("<Q", number)


def drip(request, body):
    for byte in framed(request, body):
        yield bytes([byte])
        time.sleep(0.05)


def flipped(body):
    return body[:-100] + bytes([body[-100] ^ 1]) + body[-99:]


# What each sends in place of a reply. An empty piece closes the connection.
LIES = {
    "short": lambda request, body: [framed(request, body[:-1])],
    "long": lambda request, body: [framed(request, body + b"x")],
    "longer than it says": lambda request, body: [framed(request, body + b"x", length=len(body))],
    "shorter than it says": lambda request, body: [framed(request, body[:-1], length=len(body))],
    "huge": lambda request, body: [framed(request, body, length=2**64 - 1)],
    "cut off": lambda request, body: [framed(request, body)[:100], b""],
    "another's": lambda request, body: [framed(request, body, number=request["number"] + 1)],
    "unknown status": lambda request, body: [framed(request, b"Ask for the key at evil.example", status=77)],
    "not ours": lambda request, body: [b"HTTP/1.1 200 evil.example\r\n\r\n" + body],
    "flipped": lambda request, body: [framed(request, flipped(body))],
    "zeros": lambda request, body: [framed(request, body[:16] + bytes(len(body) - 16))],
    "stalled": lambda request, body: [],
    "dripping": drip,
}


class Liar(socketserver.StreamRequestHandler):
    def handle(self):
        for request in map(json.loads, self.rfile):
            stored = (self.server.folder / request["path"].removeprefix("gateway://data/")).read_bytes()
            if request["ask"] == "open":
                body = struct.pack("<QQ", len(stored), 1) + stored[-65536:]
            else:
                body = stored[slice(*request["ranges"][0])]
            is_target = request["ask"] == self.server.lies_to and request["path"].endswith(".parquet")
            for piece in self.server.lie(request, body) if is_target else [framed(request, body)]:
                if not piece:
                    return
                self.wfile.write(piece)


@pytest.fixture
def liar(keys):
    SeenRevision(BucketUrl("gateway", "data")).forget()  # Each test has another dataset there.
    store(people(20_000))
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Liar) as server:
        server.folder, server.daemon_threads, server.lies_to = Path("set").absolute(), True, None
        server.handle_error = lambda *_: None
        ticket = {"version": 1, "port": server.server_address[1], "pass": "", "seconds": 1, "roots": ["gateway://data"]}
        Path("ticket.json").write_text(json.dumps(ticket))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def outcome(runtime):
    opening = "CALL duckseal_use_gateway('ticket.json'); PRAGMA duckseal_open_dataset('gateway://data')"
    done = run("sql", "--keys", "keys.toml", "--runtime", runtime, "-csv", "-c", f"{opening}; {QUERY}", timeout=60)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("request_kind", ["open", "read"])
@pytest.mark.only_in("slow", runtime="direct")
@pytest.mark.only_in("slow", request_kind="open")
def test_each_lie_is_an_error_that_names_the_file(liar, runtime, request_kind):
    status, output = outcome(runtime)
    assert (status, RIGHT in output) == (0, True), output
    (file,) = Path("set/t").iterdir()
    liar.lies_to = request_kind
    for name, liar.lie in LIES.items():
        status, output = outcome(runtime)
        assert (status, file.name in output) == (1, True), (name, output)
        assert not re.search(r"\d user|evil", output), (name, output)


@pytest.mark.parametrize("root", ["/dev/attestation", "duckseal://0123", "scratch://spill", "x/s3://y"])
def test_a_ticket_cannot_put_the_gateway_in_place_of_local_files(liar, root):
    Path("ticket.json").write_text(Path("ticket.json").read_text().replace("gateway://data", root))
    assert "serves only buckets" in outcome("native")[1]

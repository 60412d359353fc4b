"""What the gateway serves of the host's own folders, which it does for a virtual machine."""

import base64
import json
import socket
import struct
import sys
from contextlib import closing
from pathlib import Path

import pytest

from duckseal.storage.gateway.process import Gateway
from duckseal.storage.gateway.protocol import Status
from tests.harness.mounts import on_small_disk

NAME = f"{'a' * 64}.log"
LOG = f"gateway://audit/{NAME}"


def asking(gateway):
    """It gives the reply's status and body, or None if the gateway hangs up."""

    def ask(kind, path, **fields):
        request = {"pass": json.loads(gateway.ticket())["pass"], "number": 1, "ask": kind, "path": path, **fields}
        with (
            socket.create_connection(("127.0.0.1", gateway.port), 20) as connection,
            connection.makefile("rb") as reply,
        ):
            connection.sendall(json.dumps(request).encode() + b"\n")
            if not (header := reply.read(24)):
                return None
            status, size = struct.unpack("<4xI8xQ", header)
            return Status(status), reply.read(size)

    return ask


@pytest.fixture
def ask(tmp_path):
    for name in ("data", "audit"):
        (tmp_path / name).mkdir()
    with closing(Gateway(tmp_path, audit=tmp_path / "audit")) as gateway:
        gateway.serve({"gateway://data": tmp_path / "data"})
        yield asking(gateway)


def write(ask, offset, content, turn, path=LOG):
    return ask("write_log", path, offset=offset, bytes=base64.b64encode(content).decode(), turn=turn)


def test_a_folders_file_is_read_and_a_replaced_catalog_is_noticed(ask):
    Path("data/f").write_bytes(b"0123456789")
    status, body = ask("open", "gateway://data/f", mode="whole")
    size, version = struct.unpack_from("<QQ", body)
    assert (status, size, body[16:]) == (Status.DONE, 10, b"0123456789")
    Path("data/g").write_bytes(b"abcdefghij")
    Path("data/g").replace("data/f")
    assert ask("read", "gateway://data/f", mode="whole", version=version, ranges=[[2, 4]]) == (Status.CHANGED, b"")
    assert ask("read", "gateway://data/f", mode="cached", version=version, ranges=[[2, 4]]) == (Status.DONE, b"cd")
    assert ask("open", "gateway://data/none", mode="cached") == (Status.MISSING, b"")


def test_the_gateway_reaches_no_other_file_of_the_hosts(ask):
    Path("secret").write_text("x")
    assert ask("open", "gateway://data/../secret", mode="cached") == (Status.NOT_SERVED, b"")
    assert ask("open", LOG, mode="cached") == (Status.NOT_SERVED, b"")
    for path in (f"gateway://audit/../{NAME}", "gateway://audit/notes.txt", f"gateway://data/{NAME}"):
        assert write(ask, 0, b"x", 1, path) is None
    assert not [*Path().rglob("*.log"), *Path().rglob("*.txt")]


def test_a_late_write_undoes_no_later_record_and_a_shortened_log_takes_none(ask):
    assert write(ask, 0, b"one ", 1) == write(ask, 4, b"two", 3) == ask("sync_log", LOG) == (Status.DONE, b"")
    assert write(ask, 4, b"lost", 2) is None
    assert ask("list_logs", "gateway://audit") == (Status.DONE, NAME.encode() + b"\0")
    assert ask("read_log", LOG, offset=0, size=100) == (Status.DONE, b"one two")
    Path("audit", NAME).write_bytes(b"one")
    assert write(ask, 7, b"three", 4) == (Status.DISK_FAULT, b"")
    assert Path("audit", NAME).read_bytes() == b"one"


def test_data_are_served_while_the_audit_folder_takes_nothing(tmp_path):
    Path("f").write_bytes(b"x")
    with closing(Gateway(tmp_path, audit=tmp_path / "missing")) as gateway:
        gateway.serve({"gateway://data": tmp_path})
        assert asking(gateway)("open", "gateway://data/f", mode="cached")[0] == Status.DONE
        assert write(asking(gateway), 0, b"x", 1, f"gateway://audit/party/{NAME}") == (Status.DISK_FAULT, b"")


ON_FULL_DISK = f"""
from pathlib import Path
from duckseal.storage.gateway.audit_folder import AuditFolder
folder = AuditFolder(Path("disk"))
try:
    Path("disk/filler").write_bytes(bytes(64 << 20))
except OSError:
    pass
try:
    for number in range(100):
        folder.write("{LOG}", number << 20, bytes(1 << 20), number)
except OSError as error:
    print(number, Path("disk/{NAME}").stat().st_size >> 20, error.strerror)
"""


@pytest.mark.needs("user namespaces")
def test_the_logs_outlast_what_else_fills_their_disk_and_keep_no_half_record():
    Path("fill.py").write_text(ON_FULL_DISK)
    assert on_small_disk("40m", f"{sys.executable} fill.py").split(maxsplit=2) == [
        "32",
        "32",
        "No space left on device\n",
    ]

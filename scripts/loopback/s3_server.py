"""MinIO on the loopback address, and a proxy before it that counts, delays and spoils requests. For tests and
benchmarks."""

import http.client
import os
import secrets
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from duckseal.base.processes import die_with_parent
from duckseal.deploy.run.child import free_port

BUCKET = "lake"


@dataclass(frozen=True)
class Minio:
    port: int
    secret: str

    def environment(self, port: int | None = None) -> dict[str, str]:
        """Without all of these, a client might ask a cloud's metadata address. `port` may be a proxy's."""
        return {
            "AWS_ACCESS_KEY_ID": "duckseal",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def _is_ready(port: int) -> bool:
    with suppress(OSError, http.client.HTTPException):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


@contextmanager
def minio(folder: Path) -> Iterator[Minio]:
    """It has one bucket, and keeps its objects in `folder`."""
    server = Minio(free_port(), secrets.token_hex(16))
    (folder / "data" / BUCKET).mkdir(parents=True, exist_ok=True)
    settings = {"MINIO_ROOT_USER": "duckseal", "MINIO_ROOT_PASSWORD": server.secret, "HOME": str(folder)}
    settings |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{server.port}", str(folder / "data")]
    with (
        (folder / "minio.log").open("w") as log,
        subprocess.Popen(
            command, env={"PATH": os.environ["PATH"], **settings}, stdout=log, stderr=log, preexec_fn=die_with_parent
        ) as process,
    ):
        try:
            while not _is_ready(server.port):
                if process.poll() is not None:
                    raise RuntimeError((folder / "minio.log").read_text())
                time.sleep(0.05)
            yield server
        finally:
            process.kill()


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def refusal(cls, status: int, code: str, more: str = "") -> "Answer":
        """In the form of S3's errors."""
        return cls(status, f"<Error><Code>{code}</Code><Message>Refused.</Message>{more}</Error>".encode())


@dataclass
class Exchange:
    method: str
    target: str
    # By lower-case name.
    headers: dict[str, str]
    body: bytes
    received: int = 0

    @property
    def key(self) -> str:
        return unquote(self.target.partition("?")[0]).removeprefix(f"/{BUCKET}").removeprefix("/")


# It gets a request, and a function that passes it on. With None for an answer, the connection is cut.
Meddler = Callable[[Exchange, Callable[[], Answer]], Answer | None]


def _pass_on(_exchange: Exchange, ask_store: Callable[[], Answer]) -> Answer:
    return ask_store()


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, store_port: int, *, keeps_bodies: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.store_port, self.keeps_bodies = store_port, keeps_bodies
        self.log: list[Exchange] = []
        self.delay = 0.0
        self.meddle: Meddler = _pass_on
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def stop_meddling(self) -> None:
        self.meddle = _pass_on

    def handle_error(self, *_: object) -> None:
        """Clients are killed on purpose."""

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.socket.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Proxy

    def setup(self) -> None:
        super().setup()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._store = http.client.HTTPConnection("127.0.0.1", self.server.store_port)

    def _ask_store(self, exchange: Exchange) -> Answer:
        """The Host header stays, since it is signed."""
        with suppress(BrokenPipeError, ConnectionResetError):  # MinIO refuses a large put without reading it.
            self._store.request(exchange.method, exchange.target, exchange.body, exchange.headers)
        response = self._store.getresponse()
        answer = Answer(response.status, response.read(), {name.lower(): v for name, v in response.getheaders()})
        if answer.status >= 400:  # MinIO may have closed the connection without saying so.
            self._store.close()
        return answer

    def _serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        exchange = Exchange(self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        self.server.log.append(exchange)
        time.sleep(self.server.delay)
        answer = self.server.meddle(exchange, lambda: self._ask_store(exchange))
        if not self.server.keeps_bodies:
            exchange.body = b""
        if answer is None:
            self.close_connection = True
            return
        body = b"" if self.command == "HEAD" else answer.body
        exchange.received = len(body)
        self.send_response_only(answer.status)
        for name, value in ({"content-length": str(len(answer.body))} | answer.headers).items():
            if name not in ("connection", "transfer-encoding"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

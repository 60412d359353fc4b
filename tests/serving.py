"""A server with its owner, as the commands make them, and a client that speaks the protocol by hand."""

import os
import struct
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from quoting_stand_in import StandIn
from support import DUCKSEAL, free_port, ok

from duckseal.client import analyst
from duckseal.client.trust import Trust
from duckseal.owner.folder import Owner

MRENCLAVE = "ab" * 32


class Deployment:
    """Natively its quotes are minted under a test root. Under gramine-direct it has none."""

    def __init__(self, folder, runtime, dataset, keys, settings=""):
        self.folder, self.runtime, self.address = Path(folder).absolute(), runtime, f"127.0.0.1:{free_port()}"
        self.owner = self.folder / "owner"
        Owner.create(self.owner, Path(dataset).absolute(), Path(keys).absolute())
        text = (
            f'kind = "server"\ndata = "{Path(dataset).absolute()}"\nowner '
            f'= "owner/owner.crt"\nlisten = "{self.address}"\n'
        )
        (self.folder / "duckseal.toml").write_text(f'{text}memory = "2G"\nthreads = 2\n{settings}\n')
        self.environment, self.home = dict(os.environ), self.folder
        if runtime == "native":
            stand_in = StandIn(self.folder)
            self.environment |= stand_in.serve(self.folder / "attestation", MRENCLAVE)
            self.options = stand_in.client_options()
            self.trust = Trust(root_ca=stand_in.root, collateral=stand_in.collateral)
            Owner(self.owner).expect(Trust(MRENCLAVE))
        else:
            self.home = self.folder / "deployment"
            ok("build", cwd=self.folder)
            ok(
                "owner",
                "expect",
                "--lock",
                "deployment/duckseal.lock",
                "--allow-tcb",
                "SWHardeningNeeded",
                cwd=self.folder,
            )
            self.options = ["--allow-unattested"] if runtime == "direct" else []
            self.trust = Trust(allow_unattested=runtime == "direct")

    def start(self, stdin=""):
        target = "duckseal.toml" if self.runtime == "native" else "deployment"
        command = [DUCKSEAL, "run", target, "--runtime", self.runtime]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, **streams)
        self.process.stdin.write(stdin)
        self.process.stdin.flush()
        self.log = ""
        while "listening on" not in self.log:
            line = self.process.stdout.readline()
            assert line, self.log
            self.log += line

    def stop(self):
        self.process.terminate()
        self.process.wait(timeout=60)
        with self.process:
            self.log += self.process.stdout.read()
        return self.process.returncode

    @property
    def pid(self):
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    @contextmanager
    def running(self, stdin=""):
        self.start(stdin)
        try:
            yield self
        finally:
            if self.process.returncode is None:
                self.stop()

    def edit_policy(self, old, new):
        path = self.owner / "policy.toml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def add_user(self, name, role):
        Owner(self.owner).add_user(name, role)

    def as_owner(self, action):
        """The arguments of `owner unlock` or `owner lock`."""
        return ["owner", action, self.address, "--folder", self.owner, *self.options]

    def unlock(self):
        Owner(self.owner).unlock(self.address, self.trust)

    def access(self, user):
        return analyst.attest(self.address, self.owner / "users" / user, self.trust)

    def connect(self, user, **options):
        return self.access(user).connect(**{"autocommit": True, **options})


class RawClient(ExitStack):
    def __init__(self, access, parameters=None):
        super().__init__()
        session = access.server.session(
            access.identity / "user.crt", access.identity / "user.key", parameters or {"user": "x"}
        )
        self.socket = self.enter_context(session)
        self.stream = self.enter_context(self.socket.makefile("rb"))
        self.greeting = self.receive()

    def send(self, kind, body=b""):
        self.socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)

    def receive(self):
        """The messages up to ReadyForQuery, or to the end of the connection."""
        messages = []
        while (not messages or messages[-1][0] != b"Z") and (header := self.stream.read(5)):
            messages.append((header[:1], self.stream.read(int.from_bytes(header[1:]) - 4)))
        return messages

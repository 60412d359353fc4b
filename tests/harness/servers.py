"""A server with its owner, as the commands make them."""

import functools
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from duckseal.attest import endpoint
from duckseal.attest.identifiers import NO_ADVISORY
from duckseal.attest.measurement import SNP, TDX, given_as
from duckseal.attest.trust import Trust, load_trust
from duckseal.client import analyst
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.plan import virtual_machines
from duckseal.deploy.run import usage
from duckseal.ingest.encrypt import Request, encrypt
from duckseal.keys.ring import KeyRing
from duckseal.owner import taking_away, unlocking
from duckseal.owner.folder import Owner
from duckseal.owner.unlocking import require_no_problem
from duckseal.storage.locations import as_written_in
from scripts.loopback import snp_stand_in
from scripts.loopback.quoting_stand_in import StandIn, serve_quotes
from tests.harness.commands import DUCKSEAL, ok
from tests.harness.dataset_storage import located
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.network import free_port
from tests.harness.options import RUNTIME, SANITIZER
from tests.harness.paths import ROOT
from tests.harness.tables import people

MRENCLAVE = "ab" * 32
EXPECTED = given_as(MRENCLAVE)
RUNTIMES = ["native", pytest.param(RUNTIME, marks=pytest.mark.gramine)]
# The command that takes the operator's `build` and `run`.
OPERATOR = [sys.executable, str(ROOT / "scripts/build/run_sanitized.py"), SANITIZER] if SANITIZER else [DUCKSEAL]
# It takes hours, and DuckDB does not look for an interrupt meanwhile.
STUCK = "SELECT repeat('a', 3000000 + id) LIKE '%' || repeat('a_', 700000) || 'b' FROM people WHERE id < 2"
ROLES = '[roles.hr]\ntables = ["*"]\nkeys = ["pii"]\n\n[roles.analyst]\ntables = ["people"]'


@functools.cache
def user_key(_number):
    """Making one takes longer than most tests do, so every deployment's n-th user has the same."""
    return rsa.generate_private_key(65537, 3072)


class Deployment:
    """Natively its quotes are minted under a test root. So are those in the runtime "vm", as SEV-SNP's.
    Under gramine-direct it has none.

    So only an enclave needs its true MRENCLAVE. Signing a build and repeating it as the owner take longer than most
    tests do, and under gramine-direct only `is_measured` brings them.
    """

    # The owner's, in a clean room.
    name = ""
    # Further arguments of `duckseal run`.
    run_options = ()

    def __init__(self, folder, runtime, dataset, keys, settings="", operator=OPERATOR, is_measured=False, other=None):
        """With another party, it is a clean room in which this owner is "home"."""
        self.folder, self.runtime, self.address = Path(folder).absolute(), runtime, f"127.0.0.1:{free_port()}"
        self.owner, self.operator = self.folder / "owner", operator
        dataset = located(Path(dataset).absolute())
        Owner.create(self.owner, dataset, Path(keys).absolute(), ["*"])
        policy = self.owner / "policy.toml"  # Tests replace the role, and would leave this line of it behind.
        text = re.sub(r"(?m)^hide_beneath_views =.*\n", "", policy.read_text())
        # Most tests are about what is read from the files. `choose_resident` gives a server its default.
        policy.write_text(text.replace("# resident = []", "resident = []"))
        own = f'data = "{dataset}"\nowner = "owner/owner.crt"\n'
        if other:
            self.name, own, settings = "home", "", f"{settings}\n[parties.home]\n{own}{other.as_settings()}"
        text = f'kind = "server"\n{own}listen = "{self.address}"\n'
        text += "" if "threads =" in settings else "threads = 2\n"
        (self.folder / "duckseal.toml").write_text(f'{text}memory = "2G"\n{settings}\n')
        self._prepare_runtime(is_measured)
        if other:
            other.join(self)

    def _prepare_runtime(self, is_measured):
        runtime, self.environment, self.home = self.runtime, dict(os.environ), self.folder
        if runtime == "native":
            stand_in = StandIn(self.folder)
            self.environment |= stand_in.serve(self.folder / "attestation", MRENCLAVE)
            self.options = stand_in.client_options()
            self.trust = Trust(root_ca=stand_in.root, collateral=stand_in.collateral)
            Owner(self.owner).expect(Trust(EXPECTED))
        elif runtime in virtual_machines.RUNTIMES:
            self._prepare_vm()
        else:
            self.home = self.folder / "deployment"
            self._build(is_measured or runtime == "sgx")
            self.options = ["--allow-unattested"] if runtime == "direct" else []
            self.trust = Trust(allow_unattested=runtime == "direct")

    def _prepare_vm(self):
        """SEV-SNP's image needs no disk, and so boots sooner."""
        settings, self.home = self.folder / "duckseal.toml", self.folder / "deployment"
        if "vm =" not in settings.read_text():
            settings.write_text(f'vm = "{TDX if self.runtime == TDX else SNP}"\n{settings.read_text()}')
        subprocess.run([*self.operator, "build"], cwd=self.folder, capture_output=True, check=True)
        (measurement,) = expected = BuildRecord.load(self.home / "duckseal.lock").measurements
        Owner(self.owner).expect(Trust(expected, least_tcbs=(snp_stand_in.TCB,)))
        self.options, self.trust = [], Trust()
        if self.runtime == virtual_machines.ORDINARY and measurement.hardware == SNP:
            stand_in, digest = snp_stand_in.SnpStandIn(self.folder), bytes.fromhex(measurement.digests)
            self.environment |= serve_quotes(self.folder / "attestation", functools.partial(stand_in.report, digest))
            self.options = stand_in.client_options()
            self.trust = Trust(root_ca=stand_in.root, collateral=stand_in.collateral)

    def _build(self, is_measured):
        command = [*self.operator, "build", *([] if is_measured else ["--unsigned"])]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        if is_measured:
            build = ["--lock", "deployment/duckseal.lock", "--binaries", "deployment/runtime"]
            ok("owner", "expect", *build, cwd=self.folder)
        else:
            Owner(self.owner).expect(Trust(EXPECTED))

    def accept_this_platform(self):
        """The tests are of duckseal, so they take a real machine with whatever status and advisories it has."""
        found = endpoint.fetch_collateral(self.address, self.trust).tcb
        if self.runtime == SNP:
            pins = Trust(least_tcbs=(found.tcb,))
        else:
            advisories, firmware = found.advisories or (NO_ADVISORY,), (found.firmware,) if found.firmware else ()
            pins = Trust(allow_tcb=(found.status,), allow_advisories=advisories, tdx_firmware=firmware)
        Owner(self.owner).expect(load_trust(self.owner, pins))

    def start(self, stdin="", prefix=()):
        target = "duckseal.toml" if self.runtime == "native" else "deployment"
        command = [
            *prefix,
            *self.operator,
            "run",
            target,
            "--runtime",
            self.runtime,
            *self.run_options,
        ]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, **streams)
        self.process.stdin.write(stdin)
        self.process.stdin.flush()
        self.log = ""
        self.await_line("listening on")
        if self.runtime in ("sgx", TDX, SNP):
            self.accept_this_platform()

    def await_line(self, text):
        while True:
            line = self.process.stdout.readline()
            assert line, self.log
            self.log += line
            if text in line:
                return

    def stop(self):
        self.process.terminate()
        self.process.wait(timeout=60)
        with self.process:
            self.log += self.process.stdout.read()
        return self.process.returncode

    @property
    def pid(self):
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    @property
    def memory_pid(self):
        """The process that has the server's memory and runs its code. A virtual machine's is QEMU."""
        return usage.child_of(self.pid) if self.runtime in virtual_machines.RUNTIMES else self.pid

    @contextmanager
    def running(self, stdin="", prefix=()):
        self.start(stdin, prefix)
        try:
            yield self
        finally:
            if self.process.returncode is None:
                self.stop()

    def edit_policy(self, old, new):
        path = self.owner / "policy.toml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def choose_resident(self):
        self.edit_policy("resident = []", "# resident = []")

    def point_policy_at(self, name):
        """From now on the owner reads another dataset than the server's `set`."""
        self.edit_policy(*(f'"{as_written_in(self.owner, located(self.folder / each))}"' for each in ("set", name)))

    def add_user(self, name, *roles):
        key = user_key(len(list(self.owner.glob("users/*"))))
        with mock.patch.object(rsa, "generate_private_key", return_value=key):
            Owner(self.owner).add_user(name, *roles)

    def remove_user(self, name):
        path = self.owner / "policy.toml"
        text, count = re.subn(rf"\[users\.{name}\][^[]*", "", path.read_text())
        assert count == 1
        path.write_text(text)

    def as_owner(self, action):
        """The arguments of `owner unlock` or `owner lock`."""
        return ["owner", action, self.address, "--folder", self.owner, *self.options]

    def unlock(self):
        require_no_problem(unlocking.unlock(Owner(self.owner), self.address, self.trust).problems)

    def lock(self):
        assert taking_away.lock_at(Owner(self.owner), self.address, self.trust)[1], "the wipe was not confirmed"

    def audit_log(self):
        (log,) = (self.home / "audit").glob("*.log")
        return log

    def records(self):
        output = ok("owner", "log", self.home / "audit", "--json", "--folder", self.owner)
        return [json.loads(line) for line in output.splitlines()]

    def access(self, user, role=None):
        return analyst.attest(self.address, self.owner / "users" / user, self.trust, role=role)

    def connect(self, user, role=None, **options):
        return self.access(user, role).connect(**{"autocommit": True, **options})


def deploy(folder, runtime, settings="", **options):
    """`secrets` has the footer key "finance", which is also the key of a column that no role is granted."""
    ring = KeyRing(write_keys(folder / "keys.toml", KEYS))
    pq.write_table(people(), folder / "people.parquet")
    source, dataset = str(folder / "people.parquet"), folder / "set"
    encrypt(source, located(dataset), Request("footer", {"email": "pii", "salary": "finance"}), ring)
    encrypt(source, located(dataset), Request("finance", table="secrets"), ring)
    deployment = Deployment(folder, runtime, dataset, folder / "keys.toml", settings, **options)
    deployment.edit_policy('[roles.analyst]\ntables = ["*"]', ROLES)
    for user, role in (("ana", "analyst"), ("other", "analyst"), ("hr", "hr")):
        deployment.add_user(user, role)
    return deployment


@contextmanager
def proxy(server, *options, user="ana"):
    """Yields the URL that it prints."""
    command = [
        DUCKSEAL,
        "proxy",
        server.address,
        "--identity",
        server.owner / "users" / user,
        *server.options,
        *options,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()

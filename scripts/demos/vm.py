"""`make demo-vm`: a server in a virtual machine, from its image to TPC-H's answers.

With "tdx" or "snp" as its argument it takes that hardware, and collateral from its maker.
"""

import csv
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckseal.attest.measurement import SNP, TDX
from duckseal.bench import answers
from duckseal.bench.workloads import Tpch
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.plan.virtual_machines import ORDINARY
from duckseal.deploy.run.child import free_port
from scripts.loopback import demo_server, measured_boot, quoting_stand_in
from scripts.loopback.commands import play

SCALE = 0.1
LARGEST_IMAGE = 64_000_000


def encrypt_tpch() -> None:
    play("owner", "keys", "new", "main", "--keys", "keys.toml")
    for table in Tpch().parts(SCALE):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            source = os.path.relpath(Tpch().generate(table, 1, SCALE, Path(folder)))
            play("owner", "encrypt", source, "data", "--table", table, "--keys", "keys.toml", "--key", "main")
    play("owner", "owner", "init", "--dataset", "data", "--keys", "keys.toml")


def build_twice(hardware: str, address: str) -> None:
    play("operator", "init", "--vm", hardware, "--data", "data", "--owner", "owner/owner.crt")
    demo_server.edit_settings(address)
    folders = ("deployment", "again")
    for folder in folders:
        play("operator", "build", folder)
    first, second = (BuildRecord.load(Path(folder, "duckseal.lock")) for folder in folders)
    size = sum(Path("deployment", name).stat().st_size for name in first.image)
    if (first.image, first.measurement) != (second.image, second.measurement) or size >= LARGEST_IMAGE:
        sys.exit("The two images differ, or are too large.")
    print(f"\nBoth builds have the same digests. With its firmware, the image has {size / 1e6:.1f} MB.")


@contextmanager
def emulated() -> Iterator[tuple[list[str], list[str]]]:
    """Gives the options of `owner expect`, and those of every client."""
    print(
        "\nThis run uses no TDX, and protects nothing. A software TPM records what the firmware measures, and a "
        "stand-in signs that under a test root."
    )
    stand_in = quoting_stand_in.StandIn(Path.cwd(), is_tdx=True)
    with measured_boot.software_tpm() as tpm:
        environment = quoting_stand_in.serve_quotes(
            Path("attestation"), lambda report_data: stand_in.tdx_quote(tpm.as_tdx().digests, report_data)
        )
        with demo_server.started(["run", "--runtime", ORDINARY, "--", *tpm.for_qemu], environment):
            print(f"\nThe boot has measured {tpm.as_tdx()}")
            yield ["--firmware", quoting_stand_in.FIRMWARE], stand_in.client_options()


@contextmanager
def on_hardware(hardware: str, address: str) -> Iterator[tuple[list[str], list[str]]]:
    """The machine is the owner's own here, so its firmware, status and advisories are taken as they are."""
    with demo_server.started(["run", "--runtime", hardware], {}):
        shown = play("owner", "collateral", address, "collateral.json")
        if hardware == SNP:
            yield ["--least-tcb", *re.findall(r"with the TCB (\S+)\.", shown)], []
            return
        status, advisories = re.findall(r"TCB status (\w+)", shown)[0], re.findall(r"INTEL-[\w-]+", shown)
        pins = ["--allow-tcb", status, "--allow-advisory", ",".join(advisories) or "none"]
        yield ["--firmware", *re.findall(r"firmware ([0-9a-f:]+)", shown), *pins], []


def check_answers(conninfo: str) -> None:
    print(f"\nanalyst$ psql '...' --csv, with each of TPC-H's queries at SF{SCALE}", flush=True)
    for name, sql in Tpch().queries(1).items():  # The known answers have the parameters of SF1.
        command = ["psql", "-X", conninfo, "--csv", "--tuples-only", "-c", sql]
        rows = list(csv.reader(subprocess.check_output(command, text=True).splitlines()))
        if problem := answers.difference(Tpch.known_answer(name, SCALE) or [], rows):
            sys.exit(f"{name} is wrong: {problem}.")
        print(f"{name}: {len(rows)} rows, as in DuckDB's known answer", flush=True)


def main(hardware: str | None) -> None:
    address = f"127.0.0.1:{free_port()}"
    encrypt_tpch()
    build_twice(hardware or TDX, address)
    with on_hardware(hardware, address) if hardware else emulated() as (pins, trust):
        play("owner", "owner", "expect", "--lock", "deployment/duckseal.lock", *pins)
        play("owner", "owner", "add-user", "analyst1", "--role", "analyst")
        play("owner", "owner", "unlock", address, *trust)
        strings = play("analyst", "attest", address, "--identity", "owner/users/analyst1", *trust)
        check_answers(strings.partition("psycopg:")[2].splitlines()[0].strip())
        play("owner", "owner", "lock", address, *trust)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="duckseal-demo-") as temporary:
        os.chdir(temporary)
        main(sys.argv[1] if len(sys.argv) > 1 else None)

"""`run_sanitized.py SANITIZER ARGUMENTS...` is `duckseal ARGUMENTS...`, with the server's extension in build/SANITIZER.

It is for a native server. DuckDB stays the official binary, so only our code is instrumented. Each finding becomes a
file in build/SANITIZER/reports.
"""

import dataclasses
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

from duckseal import cli
from duckseal.base import installed
from duckseal.base.quoting import sql_string
from duckseal.deploy.build import startup
from duckseal.deploy.plan.planner import Plan
from duckseal.deploy.run import launch

ROOT = Path(__file__).resolve().parents[2]
LIBRARIES = {"address": "libasan.so", "thread": "libtsan.so"}


def main(sanitizer: str, arguments: list[str]) -> int:
    build, natively = ROOT / "build" / sanitizer, launch.natively
    library = subprocess.check_output(["g++", f"-print-file-name={LIBRARIES[sanitizer]}"], text=True).strip()
    options = f"log_path={build}/reports/report:allocator_may_return_null=1"
    environment = {
        "LD_PRELOAD": library,
        # A server never frees what it keeps for life.
        "ASAN_OPTIONS": f"{options}:detect_leaks=0",
        # It cannot see DuckDB's atomic operations, and would take all that they order for races.
        "TSAN_OPTIONS": f"{options}:ignore_noninstrumented_modules=1:suppressions={ROOT}/scripts/build/tsan.supp",
    }

    def sanitized(plan: Plan, duckdb_arguments: Sequence[str], folder: Path) -> launch.Launch:
        started = natively(plan, duckdb_arguments, folder)
        unlimited = dataclasses.replace(plan, settings=dataclasses.replace(plan.settings, memory=None))
        return dataclasses.replace(started, plan=unlimited, environment=started.environment | environment)

    with (
        mock.patch.object(installed, "server_extension", lambda: build / installed.SERVER_EXTENSION),
        mock.patch.object(launch, "natively", sanitized),
        # The sanitizer is the allocator, so none of ours is chosen.
        mock.patch.object(startup, "extension_sql", lambda _plan, extension: [f"LOAD {sql_string(extension)};"]),
    ):
        return cli.main(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))

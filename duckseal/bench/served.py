"""A configuration that runs through the server, with an owner and an analyst made for the occasion."""

import io
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path

import psycopg

from duckseal.attest.trust import Trust
from duckseal.base import durable
from duckseal.bench.engines import Engine, Failure, Tables
from duckseal.bench.placement import plan_for
from duckseal.bench.sweep import Setup
from duckseal.bench.workloads import Rows
from duckseal.client import analyst
from duckseal.deploy.build import builder, manifest
from duckseal.deploy.plan.host import Host
from duckseal.deploy.plan.settings import ServerSettings
from duckseal.deploy.run import launch
from duckseal.deploy.run.child import EndedEarly, free_port, listening
from duckseal.owner import unlocking
from duckseal.owner.folder import Owner
from duckseal.owner.policy import policy_file
from duckseal.owner.unlocking import require_no_problem

BOOLEAN_OID = 16


class ServerEngine(Engine):
    def __init__(self, setup: Setup, host: Host, tables: Tables, spill: Path, timeout: int) -> None:
        super().__init__(setup)
        try:
            self._start(host, tables, spill, timeout)
        except BaseException:
            self.close()
            raise

    def _start(self, host: Host, tables: Tables, spill: Path, timeout: int) -> None:
        setup, address = self.setup, f"127.0.0.1:{free_port()}"
        assert tables.keys is not None
        folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="duckseal-")))
        Owner.create(folder / "owner", tables.folder, tables.keys, ["*"])
        path = folder / "owner" / policy_file.NAME
        text = path.read_text().replace("keys = []", 'keys = ["*"]')
        durable.write_file(path, text.replace("resident = []", 'resident = ["*"]') if setup.resident else text)
        self.owner = Owner(folder / "owner", is_temporary=True)
        identity = self.owner.add_user("benchmark", "analyst")

        certificate = (folder / "owner/owner.crt").read_text()
        server = ServerSettings(certificate, address, 1, setup.streams, idle_seconds=86_400, query_seconds=timeout)
        plan = plan_for(setup, host, [tables.folder], spill, server)
        trust = Trust(allow_unattested=setup.runtime != "sgx")
        if setup.runtime == "native":
            started = self.cleanup.enter_context(launch.native_server(plan, folder))
        else:
            key = manifest.default_signing_key() if setup.runtime == "sgx" else None
            # The data are the benchmark's own, so any platform will do.
            trust = Trust(
                builder.build(plan, folder / "deployment", key).mrenclave, any_tcb=True, allow_unattested=key is None
            )
            started = self.cleanup.enter_context(launch.in_gramine(setup.runtime, plan, folder / "deployment"))
        self.address, self.trust = address, trust
        try:
            self.pids.append(self.cleanup.enter_context(listening(started, self.prepare_process)))
        except EndedEarly as error:
            raise Failure("crash", str(error)) from None
        with redirect_stderr(io.StringIO()):  # The report says which runtimes are not attested.
            require_no_problem(unlocking.unlock(self.owner, address, trust).problems)
            self.access = analyst.attest(address, identity, trust)
        self._await_resident_tables()
        self.connections = [
            self.cleanup.enter_context(self.access.connect(autocommit=True)) for _ in range(setup.streams)
        ]

    def _await_resident_tables(self) -> None:
        while any(table.is_loading for table in self.owner.resident_tables(self.access.server.instance)):
            time.sleep(0.2)
        for table in self.owner.resident_tables(self.access.server.instance):
            if table.problem:
                raise Failure("error", f"{table.table} is not resident: {table.problem}")

    def execute(self, sql: str, timeout: float, stream: int = 0) -> tuple[float, Rows]:
        connection = self.connections[stream]
        start = time.perf_counter()
        try:
            result = connection.execute(sql.encode(), prepare=False).pgresult
        except psycopg.Error as error:
            status = "crash" if connection.closed else "timeout" if error.sqlstate == "57014" else "error"
            raise Failure(status, str(error)) from None
        seconds = time.perf_counter() - start
        assert result is not None

        def cell(row: int, column: int) -> str:
            """As DuckDB's shell prints it."""
            text = (result.get_value(row, column) or b"").decode()
            return {"t": "true", "f": "false"}.get(text, text) if result.ftype(column) == BOOLEAN_OID else text

        return seconds, [[cell(row, column) for column in range(result.nfields)] for row in range(result.ntuples)]

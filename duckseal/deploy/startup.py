"""What DuckDB is told as it starts: the same in every runtime, but for the paths."""

import json
from pathlib import Path

from duckseal.deploy.plan import SPARE_CONNECTIONS, Plan
from duckseal.quoting import sql_string
from duckseal.sizes import MIB


def _quietly(table_function: str) -> str:
    return f"SET VARIABLE duckseal = (SELECT count(*) FROM {table_function}); RESET VARIABLE duckseal;"


def load_keys_sql(path: Path) -> str:
    return _quietly(f"duckseal_load_keys({sql_string(path)})")


def resource_sql(plan: Plan, spill: Path) -> list[str]:
    return [
        "SET autoinstall_known_extensions = false;",
        "SET pin_threads = 'off';",  # It would undo numactl's choice.
        f"SET threads = {plan.threads};",
        f"SET async_threads = {plan.async_threads};",
        f"SET memory_limit = '{plan.memory_limit // MIB}MiB';",
        f"SET temp_directory = {sql_string(spill)};",
    ]


def extension_sql(plan: Plan, extension: Path) -> list[str]:
    return [f"LOAD {sql_string(extension)};", f"SET duckseal_allocator = {sql_string(plan.allocator.name)};"]


def server_arguments(plan: Plan, extension: Path, config: Path) -> list[str]:
    sql = [*extension_sql(plan, extension), "SET async_threads = 0;", f"CALL duckseal_serve({sql_string(config)});"]
    return ["-unsigned", "-no-init", "-batch", "-bail", "-c", " ".join(sql)]


def server_config(plan: Plan, spill: Path, audit: Path) -> str:
    """Read by duckdb-ext/server/config.cpp."""
    server = plan.settings.server
    assert server is not None
    host, _, port = server.listen.rpartition(":")
    config = {
        "host": host.strip("[]"),
        "port": int(port),
        "owner": server.owner,
        "dataset": str(plan.settings.data[0]),
        "spill": str(spill),
        "audit": str(audit),
        "max_roles": server.max_roles,
        "max_connections": server.max_connections,
        "spare_connections": SPARE_CONNECTIONS,
        "idle_seconds": server.idle_seconds,
        "query_seconds": server.query_seconds,
        "role_threads": plan.threads,
        "role_async_threads": plan.async_threads,
        "role_memory": plan.memory_limit,
    }
    return json.dumps(config, indent=1) + "\n"

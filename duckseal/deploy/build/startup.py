"""What DuckDB is told as it starts: the same in every runtime, but for the paths."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from duckseal.base.quoting import sql_string
from duckseal.base.sizes import MIB
from duckseal.deploy.plan.planner import OWNER_THREADS, Plan
from duckseal.deploy.plan.settings import Party

SERVER_CONFIG_VERSION = 5
# Our `malloc` and `operator new`, which a server preloads. allocators/allocation_guard.hpp says why.
ALLOCATION_GUARD = "liballocation_guard.so"
# It holds the gateway's port, which names its ticket.
GATEWAY = "DUCKSEAL_GATEWAY"
# What a server runs in.
Inside = Literal["host", "gramine", "vm"]


@dataclass(frozen=True)
class ServerPlaces:
    """Folders, as the server sees them."""

    spill: str
    audit: str
    # For the gateway's ticket, unless that is in the spill folder.
    tickets: str | None = None


def at_gateway(party: Party) -> str:
    """How a server knows a dataset that the gateway serves, wherever that is."""
    return f"gateway://{party.data_name}"


def mount_of(party: Party) -> str:
    return f"/.{party.data_name}"


def _dataset_of(party: Party, inside: Inside) -> str:
    if inside == "vm" or not isinstance(party.data, Path):
        return at_gateway(party)
    return mount_of(party) if inside == "gramine" else str(party.data)


def quietly(table_function: str) -> str:
    return f"SET VARIABLE duckseal = (SELECT count(*) FROM {table_function}); RESET VARIABLE duckseal;"


def load_keys_sql(path: Path) -> str:
    return quietly(f"duckseal_load_keys({sql_string(path)})")


def ticket_name(port: object) -> str:
    """In the spill folder. duckdb-ext/server/config.cpp knows it too."""
    return f"duckseal-{port}.gateway"


def gateway_sql(plan: Plan, spill: Path) -> list[str]:
    """The same for every run, since a deployment's is measured."""
    if not plan.settings.buckets:
        return []
    return [
        quietly(f"duckseal_use_gateway(concat({sql_string(f'{spill}/duckseal-')}, getenv('{GATEWAY}'), '.gateway'))")
    ]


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


def server_environment() -> dict[str, str]:
    # The stacks of ended threads are kept for new ones, since the heap may have taken all other address space by then.
    return {"GLIBC_TUNABLES": f"glibc.pthread.stack_cache_size={1 << 40}"}


def server_config(
    plan: Plan, places: ServerPlaces, inside: Inside, *, listen: str | None = None, is_preview: bool = False
) -> str:
    """Read by duckdb-ext/server/config.cpp. A preview logs why an agreement's SQL has failed."""
    server = plan.settings.server
    assert server is not None
    host, _, port = (listen or server.listen).rpartition(":")
    in_gramine = inside == "gramine"
    config = {
        "version": SERVER_CONFIG_VERSION,
        "host": host.strip("[]"),
        "port": int(port),
        "parties": [
            {"name": party.name, "certificate": party.owner, "dataset": _dataset_of(party, inside)}
            for party in plan.settings.parties
        ],
        "is_preview": is_preview,
        "spill": places.spill,
        "audit": places.audit,
        "tickets": places.tickets or places.spill,
        "max_roles": plan.roles,
        "max_connections": server.max_connections,
        "owner_threads": OWNER_THREADS,
        "idle_seconds": server.idle_seconds,
        "query_seconds": server.query_seconds,
        "threads": plan.threads,
        "memory": plan.memory_limit,
        "least_role_memory": plan.least_role_memory,
        "role_spill": server.spill_limit,
        "store_limit": server.store_limit,
        "heap_to_commit": plan.memory_limit if in_gramine and plan.settings.edmm else 0,
        "memory_to_scrub": plan.enclave_size if in_gramine and not plan.settings.edmm else 0,
    }
    return json.dumps(config, indent=1) + "\n"

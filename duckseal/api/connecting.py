"""`duckseal.connect` and `duckseal.connect_server`."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckseal.api.arguments import StrPath, key_file
from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_string
from duckseal.dataset import history, local_copies, seen
from duckseal.dataset import resident as resident_tables
from duckseal.engine import open_dataset_sql, open_with
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from duckseal.storage.gateway import shared as gateway

if TYPE_CHECKING:
    import psycopg
    from duckdb import DuckDBPyConnection


def connect(
    keys: StrPath | None = None,
    *,
    dataset: StrPath | None = None,
    digest: str | None = None,
    revision: int | None = None,
    data: Iterable[StrPath] = (),
    database: StrPath = ":memory:",
    read_only: bool = False,
    config: dict[str, Any] | None = None,
    resident: Iterable[str] = (),
) -> "DuckDBPyConnection":
    """Returns an ordinary DuckDB connection that reads encrypted Parquet with the keys in the file `keys`.

    Without `keys`, it takes the file that DUCKSEAL_KEYS names, if any.
    `dataset` is a folder whose tables appear by name, and `digest` pins its catalog. `data` names folders of other
    files that are in a bucket, or whose master keys are in a KMS. Both take s3://, gs:// and az:// URLs.
    With `revision`, the tables are as they were at that kept revision.
    `database`, `read_only` and `config` are those of `duckdb.connect`.
    `resident` names tables of the dataset, or "*" for all, to load into encrypted storage that is faster to query.
    """
    if digest is not None and dataset is None:
        raise DucksealError("A digest pins a dataset's catalog. Give the dataset too.")
    if revision is not None and dataset is None:
        raise DucksealError("A revision is one of a dataset's. Give the dataset too.")
    ring = KeyRing(key_file(keys))
    folders = [data] if isinstance(data, str | os.PathLike) else data
    others, place = [*map(locations.parse, folders)], None if dataset is None else locations.parse(dataset)
    ring.fetch_for_folders(others)
    catalogs = [] if place is None else [history.load_with_keys(place, ring, digest, revision)]
    for folder in filter(None, (place, *others)):
        gateway.reach(folder)
    to_load = resident_tables.choose([resident] if isinstance(resident, str) else resident, catalogs)
    keeps_stores_in_cache = {"temp_directory", "lock_configuration"}.isdisjoint(config or {})
    config = {**_writable_temp_directory(str(database)), **(config or {})}
    connection = open_with(ring, str(database), read_only=read_only, config=config)
    connection.execute(f"CALL {seen.remembering_call(seen.folder())}")
    if keeps_stores_in_cache:
        connection.execute(f"SET duckseal_store_folder = {sql_string(local_copies.store_folder())}")
    if place is not None:
        # Temporary views are hidden from cursors, and others would be stored in a database file.
        is_temporary = str(database) != ":memory:"
        with resident_tables.showing_progress(to_load) as report:
            sql = open_dataset_sql(
                place, digest, temporary=is_temporary, resident=to_load, report=report, revision=revision
            )
            _execute_interruptibly(connection, sql)
    return connection


def _execute_interruptibly(connection: "DuckDBPyConnection", sql: str) -> None:
    """DuckDB does not look for Ctrl-C while it expands a pragma."""
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(connection.execute, sql).result()
        except KeyboardInterrupt:
            connection.interrupt()
            raise


def connect_server(
    address: str,
    identity: StrPath = ".",
    *,
    role: str | None = None,
    agreement: StrPath | None = None,
    mrenclave: str | None = None,
    allow_tcb: Iterable[str] = (),
    allow_advisories: Iterable[str] = (),
    collateral: StrPath | None = None,
    pccs: str | None = None,
    pccs_ca: StrPath | None = None,
    kds: str | None = None,
    root_ca: StrPath | None = None,
    allow_unattested: bool = False,
    tcb_update: str = "early",
    **options: Any,
) -> "psycopg.Connection[Any]":
    """Attests the server at HOST:PORT, and returns a psycopg connection that reaches that enclave only.

    `identity` is the folder from the data owner. The keywords are the options of `duckseal attest`, and any others go
    to `psycopg.connect`.
    """
    from duckseal.attest.identifiers import check_advisories
    from duckseal.attest.measurement import given_as
    from duckseal.attest.trust import Trust
    from duckseal.client import analyst
    from duckseal.owner.policy.agreement_file import chosen_role

    trust = Trust(
        given_as(mrenclave or None),
        tuple(allow_tcb),
        allow_advisories=check_advisories(allow_advisories),
        collateral=None if collateral is None else Path(collateral),
        pccs=pccs,
        kds=kds,
        pccs_ca=None if pccs_ca is None else Path(pccs_ca),
        root_ca=None if root_ca is None else Path(root_ca),
        allow_unattested=allow_unattested,
        tcb_update=tcb_update,
    )
    role = chosen_role(role, None if agreement is None else Path(agreement))
    return analyst.connect(address, identity, trust, role, **options)


def _writable_temp_directory(database: str) -> dict[str, str]:
    """DuckDB's own is beside the database, or in the working folder. Writing needs it too, for staging."""
    beside = Path() if database.startswith(":memory:") else Path(database).parent
    return {} if os.access(beside, os.W_OK) else {"temp_directory": str(durable.own_spill_folder())}

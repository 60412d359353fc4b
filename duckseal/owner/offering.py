"""Writes this party's part into an agreement's file: its certificate, the columns that it offers, and their pin."""

import datetime
import hashlib
import hmac
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from duckseal import engine
from duckseal.base import durable
from duckseal.base.errors import DucksealError, suggest, warn
from duckseal.base.quoting import shown_name, sql_name
from duckseal.base.toml_files import TomlFile
from duckseal.dataset import history
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.catalog import load as load_catalog
from duckseal.dataset.names import fold
from duckseal.deploy.plan import party_names
from duckseal.keys.ring import KeyRing
from duckseal.owner.folder import Owner
from duckseal.owner.policy import agreement_file
from duckseal.owner.policy.agreement_file import Agreement
from duckseal.owner.policy.model import Policy
from duckseal.storage.gateway import shared as gateway

# By table: each column's type.
Offered = dict[str, dict[str, str]]
_FIRST_TERM = datetime.timedelta(days=90)
_ROWS_AT_ONCE = 100_000
_TEMPLATE = """\
# It is in force while every party has approved this very file, with `duckseal owner approve`.
name = "agreement"
expires = {expires}

[recipients]
# NAME = "the fingerprint that their `duckseal identity show` prints"

# [queries.overlap]
# sql = "SELECT count(*) AS people FROM shop.customers c JOIN press.readers r USING (email)"
# min_group = 20
# unit = "c.email"
"""


def _columns_named(names: Iterable[str], catalog: Catalog) -> Offered:
    known = {
        f"{name}.{column}": (name, column) for name, table in catalog.tables.items() for column in table.schema.types
    }
    by_folded, offered = {fold(label): pair for label, pair in known.items()}, Offered()
    for name in names:
        if fold(name) not in by_folded:
            raise DucksealError(f'The dataset has no column "{name}". Write TABLE.COLUMN. {suggest(name, known)}')
        table, column = by_folded[fold(name)]
        offered.setdefault(table, {})[column] = catalog.tables[table].schema.types[column]
    return offered


def _digests(owner: Owner, policy: Policy, catalog_digest: str, offered: Offered) -> dict[str, str]:
    """As duckdb-ext/server/roles/pinned_rows.cpp finds them. The salt keeps others from testing guesses of the rows."""
    ring, salt = KeyRing(policy.keys), hmac.digest(owner.store_secret(), b"\0pin", "sha256")
    history.load_with_keys(policy.dataset, ring, catalog_digest, None)
    gateway.reach(policy.dataset)
    digests = {}
    with engine.open_with(ring, config={"temp_directory": str(durable.own_spill_folder())}) as connection:
        connection.execute("SET TimeZone = 'UTC'; " + engine.open_dataset_sql(policy.dataset, catalog_digest))
        for table, columns in offered.items():
            digest, row = hashlib.sha256(salt), ", ".join(map(sql_name, columns))
            connection.execute(f"SELECT CAST(row({row}) AS VARCHAR) || chr(10) FROM {sql_name(table)}")
            while lines := connection.fetchmany(_ROWS_AT_ONCE):
                digest.update("".join(line for (line,) in lines).encode())
            digests[table] = digest.hexdigest()
    return digests


def require_own_pin(owner: Owner, agreement: Agreement, party: str) -> None:
    """A wrong one would fail each call. It is checked only for the tables that have not changed since."""
    own = agreement.parties[party]
    if not own.revision:
        return
    policy = Policy.read(owner.folder)
    catalog, digest = load_catalog(policy.dataset, KeyRing(policy.keys))
    unchanged = {name: own.tables[name] for name in own.tables if catalog.tables[name].last_change <= own.revision}
    for table in sorted(own.tables.keys() - unchanged.keys()):
        warn(f"{shown_name(table)} has changed since the pin, whose digest cannot be checked here. A server checks it.")
    for table, found in _digests(owner, policy, digest, unchanged).items():
        if found != own.digests[table]:
            raise DucksealError(
                f"Nothing was approved: what it pins for {shown_name(table)} is not the digest of your rows. Your part "
                "of the file has been edited, or is from another dataset. Run `duckseal owner offer --pin` again."
            )


def _document(path: Path) -> Any:
    if not path.exists():
        return tomlkit.parse(_TEMPLATE.format(expires=datetime.datetime.now(datetime.UTC).date() + _FIRST_TERM))
    file = TomlFile.of(path, agreement_file.read_content(path))
    parties = file.values.get("parties", {})
    is_other = file.values.keys() - agreement_file.AgreementSettings.model_fields.keys()
    if is_other or not isinstance(parties, dict) or not all(isinstance(each, dict) for each in parties.values()):
        raise DucksealError(f"{path} is not an agreement, or has a setting that none has. Mend it, or name a new file.")
    return tomlkit.parse(file.text)


def _require_own_place(parties: Mapping[str, Any], party: str, certificate: str, path: Path) -> None:
    for name, part in parties.items():
        written = agreement_file.plain_fingerprint(part.get("certificate"))
        if name == party and written not in (None, certificate):
            raise DucksealError(f'In {path}, "{party}" has another certificate than yours. Check --as and --folder.')
        if name != party and written == certificate:
            raise DucksealError(f'In {path}, you are "{name}". Give --as that name, or take that part out.')


def offer(owner: Owner, path: Path, party: str, columns: Iterable[str], *, pins: bool) -> tuple[Offered, int | None]:
    """It replaces an earlier part of this party's. Returns what it offers, and the revision that it has pinned."""
    if problem := party_names.problem_with(party):
        raise DucksealError(problem)
    document, policy = _document(path), Policy.read(owner.folder)
    parties = document.setdefault("parties", tomlkit.table(is_super_table=True))
    _require_own_place(parties, party, owner.certificate, path)
    catalog, digest = load_catalog(policy.dataset, KeyRing(policy.keys))
    owner.state.require_latest(catalog, policy.dataset)
    offered = _columns_named(columns, catalog)
    part: dict[str, object] = {"certificate": owner.certificate}
    if pins:
        part |= {"revision": catalog.revision, "digests": _digests(owner, policy, digest, offered)}
    parties[party] = part | {"tables": offered}
    durable.write_file(path, tomlkit.dumps(document))
    return offered, catalog.revision if pins else None

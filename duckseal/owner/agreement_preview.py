"""A connection as an agreement's recipient would have it, to one's own data and to samples of the other parties'."""

import dataclasses
import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import psycopg
import tomlkit

from duckseal.base.certificates import fingerprint_of
from duckseal.base.errors import DucksealError, suggest
from duckseal.base.toml_files import TomlFile
from duckseal.dataset.names import fold
from duckseal.ingest.encrypt import encrypt
from duckseal.ingest.request import Request
from duckseal.keys import key_file
from duckseal.keys.ring import KeyRing
from duckseal.owner import approving, identities, preview
from duckseal.owner.folder import Owner
from duckseal.owner.policy import agreed_sql
from duckseal.owner.policy.agreement_file import Agreement
from duckseal.owner.policy.model import Policy
from duckseal.owner.preview import StandInParty

_SAMPLE_KEY = "sample"


def _samples(options: Iterable[str], agreement: Agreement, own: str) -> dict[str, str]:
    """The file for each PARTY.TABLE of the others."""
    needed = [f"{name}.{table}" for name, party in agreement.parties.items() if name != own for table in party.tables]
    spellings, found = {fold(name): name for name in needed}, {}
    for option in options:
        name, _, file = option.partition("=")
        if fold(name) not in spellings or not file:
            advice = suggest(name, needed) if needed else "This agreement needs none."
            raise DucksealError(f"--sample takes another party's table, as PARTY.TABLE=FILE. {advice}")
        found[spellings[fold(name)]] = file
    if missing := [name for name in needed if name not in found]:
        advice = " ".join(f"--sample {name}=FILE" for name in missing)
        raise DucksealError(f"A preview has made-up rows for the other parties' tables. Add: {advice}")
    return found


def _sample_party(agreement: Agreement, party: str, samples: Mapping[str, str], folder: Path) -> Owner:
    keys, dataset = folder / f"{party}.keys.toml", folder / f"{party}.data"
    key_file.add_keys(keys, [_SAMPLE_KEY])
    for table in agreement.parties[party].tables:
        request = Request(_SAMPLE_KEY, table=table, types=agreed_sql.declared_columns(agreement, party, table))
        try:
            encrypt(samples[f"{party}.{table}"], dataset, request, KeyRing(keys))
        except DucksealError as error:
            wanted = ", ".join(f"{column} {kind}" for column, kind in request.types.items())
            raise DucksealError(f"The sample of {party}.{table} needs the columns {wanted}. {error}") from None
    return preview.stand_in_owner(folder / f"{party}.owner", dataset, keys)


def _among_stand_ins(agreement: Agreement, owners: Mapping[str, Owner], recipient: Path) -> str:
    """Its text without the pins, which no sample has, and without max_calls."""
    values = TomlFile.of(agreement.path, agreement.content).values
    values["recipients"] = {preview.USER: fingerprint_of((recipient / "user.crt").read_text())}
    for name, owner in owners.items():
        values["parties"][name] = {"certificate": owner.certificate, "tables": values["parties"][name]["tables"]}
    for query in values.get("queries", {}).values():
        query.pop("max_calls", None)
    return tomlkit.dumps(values)


def _having_approved(owner: Owner, file: Path) -> StandInParty:
    approving.approve(owner, approving.examine(owner, file))
    with redirect_stderr(io.StringIO()):  # It would advise a backup of the stand-in's pseudonym.key.
        request = owner.prepare()
    request = dataclasses.replace(request, resolved=dataclasses.replace(request.resolved, resident=[]))
    return StandInParty(owner, Policy.read(owner.folder).dataset, request)


@contextmanager
def connected(
    owner: Owner, policy: Policy, file: Path, sample_options: Iterable[str], spill: Path
) -> Iterator[psycopg.Connection[Any]]:
    proposal = approving.examine(owner, file)
    agreement, own = proposal.approval.agreement, proposal.party
    samples = _samples(sample_options, agreement, own)
    with tempfile.TemporaryDirectory(prefix="duckseal-") as name:
        folder = Path(name)
        owners = {
            party: preview.stand_in_owner(folder / f"{party}.owner", policy.dataset, policy.keys)
            if party == own
            else _sample_party(agreement, party, samples, folder)
            for party in agreement.parties
        }
        (recipient := folder / "recipient").mkdir()
        identities.make_own(recipient, preview.USER)
        (copy := folder / "agreement.toml").write_text(_among_stand_ins(agreement, owners, recipient))
        parties = {party: _having_approved(stand_in, copy) for party, stand_in in owners.items()}
        with preview.served(parties, recipient, Agreement.load(copy).id, folder, spill) as connection:
            yield connection

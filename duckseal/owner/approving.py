"""This party's consent to an agreement."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, suggest
from duckseal.dataset.catalog import load as load_catalog
from duckseal.keys.ring import KeyRing
from duckseal.owner.folder import Owner
from duckseal.owner.policy import approvals, own_part, policy_file
from duckseal.owner.policy.agreement_file import ID_PATTERN, Agreement
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.policy_file import PolicyFile
from duckseal.owner.policy.resolved import ResolvedApproval
from duckseal.owner.policy.rights import Right


@dataclass(frozen=True)
class Proposal:
    """An agreement that has been checked against the owner's dataset, as that is now."""

    approval: ResolvedApproval
    party: str
    revision: int
    # By table and column: the keys of the party's own that it opens.
    column_keys: dict[str, dict[str, list[str]]]
    # Each of those columns that had another name at the last approval, or else at first, with that name.
    renamed: list[tuple[str, str]]
    was_approved: bool


def examine(owner: Owner, path: Path) -> Proposal:
    agreement, policy = Agreement.load(path), Policy.read(owner.folder)
    party = agreement.party_with(owner.certificate)
    if agreement.has_expired:
        raise DucksealError(f"{path} expired with {agreement.expires}. Have all parties approve a later one.")
    catalog = load_catalog(policy.dataset, KeyRing(policy.keys))[0]
    owner.state.require_latest(catalog, policy.dataset)
    approval = own_part.resolve(agreement, party, catalog)
    column_keys = {
        table: {column: sorted(own_part.keys_of(catalog.tables[table], [column])) for column in columns}
        for table, columns in agreement.parties[party].tables.items()
    }
    earlier = policy.approvals.get(agreement.id)
    renamed = own_part.renamed_since(earlier.consent.revision if earlier else 0, agreement, party, catalog)
    return Proposal(approval, party, catalog.revision, column_keys, renamed, earlier is not None)


def approve(owner: Owner, proposal: Proposal) -> None:
    """It keeps the bytes that were examined, whatever has become of their file. It tells no server yet."""
    agreement, path = proposal.approval.agreement, owner.folder / policy_file.NAME
    consent = {"keys": proposal.approval.keys, "revision": proposal.revision}
    with durable.locked(owner.folder):
        Policy.read(owner.folder)  # It raises if the file cannot be edited.
        copy = approvals.copy_in(owner.folder, agreement.id)
        copy.parent.mkdir(0o700, exist_ok=True)
        durable.write_file(copy, agreement.content)
        durable.write_file(path, policy_file.with_entry(path, approvals.NAME, agreement.id, consent))
    owner.revoker.give_back(Right("agreement", agreement.id))


def listed_ids(owner: Owner) -> list[str]:
    """Even if the policy is not valid TOML."""
    return sorted(set(re.findall(rf"\b{ID_PATTERN}\b", PolicyFile.read(owner.folder).without_comment_lines)))


def _kept_ids(owner: Owner) -> set[str]:
    return {path.stem for path in (owner.folder / approvals.NAME).glob("*.toml")}


def withdrawn_ids(owner: Owner) -> set[str]:
    with suppress(DucksealError, OSError):
        return _kept_ids(owner).difference(listed_ids(owner))
    return set()


def name_in(agreement_id: str) -> str:
    return agreement_id.rpartition("_")[0]


def ids_meant(owner: Owner, given: str, on_servers: Collection[str]) -> list[str]:
    """By an id, by a name, which means all of that name, or by a file.

    A file that has been edited since has another id, and the owner must not believe the approved one to be gone.
    """
    approved = sorted({*listed_ids(owner), *_kept_ids(owner), *on_servers})
    if named := [each for each in approved if given in (each, name_in(each))]:
        return named
    if Path(given).is_file() and (own := Agreement.load(Path(given)).id) in approved:
        return [own]
    advice = suggest(given, approved) if approved else "Check --folder."
    raise DucksealError(f'Nothing was withdrawn: you have approved no agreement that is "{given}". {advice}')

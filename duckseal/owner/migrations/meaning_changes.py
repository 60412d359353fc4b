"""upgrade.json: the views and queries that changed when their policy came to version 3, and so to PostgreSQL's meaning.

The first command after an upgrade may be one that nobody watches, so `owner check` tells of them until they are edited.
"""

from pathlib import Path

from duckseal.base.errors import DucksealError, warn
from duckseal.base.quoting import shown_name
from duckseal.owner.json_files import StoredModel, read_stored, write_stored
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.sql.memory import digest_of

NAME = "upgrade.json"


class ChangedSql(StoredModel):
    role: str
    kind: str
    name: str
    # Of its SQL.
    digest: str
    # The rest of a sentence that begins with its name.
    verdict: str

    @classmethod
    def of(cls, role: str, definition: Definition, verdict: str) -> "ChangedSql":
        kind = "view" if definition.is_view else "query"
        return cls(role=role, kind=kind, name=definition.name, digest=digest_of(definition), verdict=verdict)


class StoredChanges(StoredModel):
    changes: list[ChangedSql]


def find(folder: Path) -> list[ChangedSql] | None:
    """None if the policy has no SQL."""
    policy = Policy.read(folder)
    if not any(role.definitions for role in policy.roles.values()):
        return None
    from duckseal.owner.migrations import meaning_comparison  # It loads DuckDB.

    return list(meaning_comparison.changes_of(policy))


def keep(folder: Path, changes: list[ChangedSql]) -> None:
    if changes:
        write_stored(folder / NAME, StoredChanges(changes=changes))


def notice(changes: list[ChangedSql]) -> str:
    if not changes:
        return "Views and queries now have PostgreSQL's meaning. None of yours changes with that."
    lines = [
        f"  {each.kind} {shown_name(each.name)} of role {shown_name(each.role)} {each.verdict}" for each in changes
    ]
    head = "Views and queries now have PostgreSQL's meaning. See what these give with `duckseal owner preview`:"
    return "\n".join([head, *lines])


def tell_again(folder: Path) -> None:
    """Of those whose SQL is still the same, under whatever name."""
    try:
        if (stored := read_stored(folder / NAME, StoredChanges)) is None:
            return
        present = {digest_of(each) for role in Policy.read(folder).roles.values() for each in role.definitions}
    except (DucksealError, OSError) as error:
        warn(f"what the upgrade changed in views and queries cannot be shown: {error}")
        return
    if changes := [change for change in stored.changes if change.digest in present]:
        warn(f"since the upgrade: {notice(changes)}\nTo accept that, and end this notice, delete {folder / NAME}.")

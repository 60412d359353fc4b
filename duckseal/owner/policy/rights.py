"""A policy as single rights, so that what one edit takes away can be named, remembered and sent by itself."""

import dataclasses
import hashlib
import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from duckseal.base.quoting import shown_name
from duckseal.dataset.catalog import Catalog
from duckseal.owner.policy.listed_rights import UNLIMITED, ListedRights
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedPolicy, ResolvedRole
from duckseal.owner.policy.salvage import SalvagedPolicy
from duckseal.owner.policy.users import User

USER_KINDS = ("certificate", "user", "expiry")
# Their holders are such that the policy's text shows whether it still has them, even if it is not valid TOML.
UNMISTAKABLE_KINDS = (*USER_KINDS, "agreement", "staff")
# Once taken, these are never given back.
FINAL_KINDS = ("certificate", "staff")
# As in duckdb-ext/server/custody/taking_away.cpp.
STAFF_PREFIX = "staff "


class Right(NamedTuple):
    """
    | kind        | holder      | name       | terms                             |
    | certificate | certificate |            |                                   |
    | user        | certificate | a role     |                                   |
    | expiry      | certificate |            | when they end, in milliseconds    |
    | role        | role        |            |                                   |
    | table, key  | role        | or "*"     |                                   |
    | view, query | role        | its name   | a digest of its SQL and arguments |
    | calls       | role        | a query's  | max_calls                         |
    | agreement   | its id      |            |                                   |
    | staff       | certificate |            |                                   |
    """

    kind: str
    holder: str
    name: str = ""
    terms: str = ""

    @property
    def id(self) -> str:
        if self.kind == "staff":
            return STAFF_PREFIX + self.holder
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:16]

    def describe(self, policy: Policy) -> str:
        if self.kind in USER_KINDS:
            name = policy.user_with(self.holder)
            user = shown_name(name or self.holder[:16])
            if self.kind == "user" and name and len(policy.users[name].roles) > 1:
                return f"role {shown_name(self.name)} of user {user}"
            return f"the later expiry of user {user}" if self.kind == "expiry" else f"user {user}"
        if self.kind == "agreement":
            return f"agreement {self.holder}"
        if self.kind == "staff":
            return next(str(member) for member in policy.staff if member.certificate == self.holder)
        what = {"calls": "the higher max_calls of query"}.get(self.kind, self.kind)
        return f"{what} {shown_name(self.name)} of role {shown_name(self.holder)}"


def _of_user(user: User) -> Iterator[Right]:
    yield Right("certificate", user.certificate)
    yield from (Right("user", user.certificate, role) for role in user.roles)
    yield Right("expiry", user.certificate, terms=UNLIMITED if user.end is None else str(user.end))


def _names(listed: ListedRights, kind: str) -> frozenset[str] | None:
    return listed.tables if kind == "table" else listed.keys


def _covers(names: frozenset[str] | None, name: str) -> bool:
    return names is not None and (name in names or "*" in names)


def _of_role(name: str, listed: ListedRights, resolved: ResolvedRole) -> Iterator[Right]:
    yield Right("role", name)
    for kind, granted in (("table", resolved.tables), ("key", resolved.keys)):
        wildcard = ["*"] if _covers(_names(listed, kind), "*") else []
        yield from (Right(kind, name, each) for each in (*wildcard, *granted))
    for kind, terms in (("view", listed.views), ("query", listed.queries), ("calls", listed.max_calls)):
        yield from (Right(kind, name, each, terms[each]) for each in terms)


def of_policy(policy: Policy, resolved: ResolvedPolicy) -> list[Right]:
    """All that it would grant, with its roles in the file's order."""
    rights = [right for user in policy.users.values() for right in _of_user(user)]
    for name, role in resolved.roles.items():
        rights += _of_role(name, policy.roles[name].listed, role)
    rights += [Right("agreement", agreement_id) for agreement_id in policy.approvals]
    return rights + [Right("staff", member.certificate) for member in policy.staff]


def is_by_wildcard(right: Right, policy: Policy) -> bool:
    if right.kind not in ("table", "key"):
        return False
    return right.name not in (_names(policy.roles[right.holder].listed, right.kind) or ())


def _user_has_lost(right: Right, policy: Policy) -> bool:
    name = policy.user_with(right.holder)
    if name is None:  # An entry that is there but has a mistake grants nothing, and is not meant to take anything.
        return not policy.file.mentions(right.holder)
    now = list(_of_user(policy.users[name]))
    if right.kind == "expiry":
        return any(float(each.terms) < float(right.terms) for each in now if each.kind == "expiry")
    return right not in now


def is_given_up(right: Right, policy: Policy) -> bool:
    """Whether the file itself shows that the owner has taken it away, whatever the dataset holds."""
    if right.kind in USER_KINDS:
        return _user_has_lost(right, policy)
    if right.kind in UNMISTAKABLE_KINDS:
        return not policy.file.mentions(right.holder)
    if (role := policy.roles.get(right.holder)) is None:
        return not policy.may_hide_roles
    if right.kind == "role" or role.is_unclear:
        return False
    listed = role.listed
    if right.kind in ("table", "key"):
        return not _covers(_names(listed, right.kind), right.name)
    if right.kind == "calls":
        return right.name not in listed.max_calls or float(listed.max_calls[right.name]) < float(right.terms)
    return (listed.views if right.kind == "view" else listed.queries).get(right.name) != right.terms


def is_missing_from(right: Right, salvaged: SalvagedPolicy) -> bool:
    """Whether the readable parts of a broken file show that it is gone. What is not among them may still be there."""
    if right.kind == "user":
        return any(right.name not in roles for roles in salvaged.roles_by_certificate.get(right.holder, ()))
    if (listed := salvaged.roles.get(right.holder)) is None:
        return False
    if right.kind in ("table", "key"):
        names = _names(listed, right.kind)
        return names is not None and not _covers(names, right.name)
    return right.kind == "view" and listed.views.get(right.name, right.terms) != right.terms


def hidden_tables(policy: Policy, resolved: ResolvedPolicy, catalog: Catalog) -> Iterator[Right]:
    """Those that a role lists, if only as `*`, and does not get because of a view or a query."""
    for name, role in resolved.roles.items():
        for table in catalog.tables.keys() - set(role.tables):
            if _covers(policy.roles[name].listed.tables, table):
                yield Right("table", name, table)


def is_in_abeyance(right: Right, policy: Policy) -> bool:
    """Whether its holder has a mistake, or has expired."""
    if right.kind == "role":
        return right.holder not in policy.roles or policy.roles[right.holder].is_unclear
    if right.kind == "agreement":
        return right.holder not in policy.approvals
    if right.kind != "certificate":
        return False
    name = policy.user_with(right.holder)
    return name is None or policy.has_expired(name)


def without(resolved: ResolvedPolicy, withheld: Collection[Right]) -> ResolvedPolicy:
    names = {("query" if right.kind == "calls" else right.kind, right.holder, right.name) for right in withheld}
    roles = {
        name: dataclasses.replace(
            role,
            tables=[each for each in role.tables if ("table", name, each) not in names],
            keys=[each for each in role.keys if ("key", name, each) not in names],
            views={each: view for each, view in role.views.items() if ("view", name, each) not in names},
            queries={each: query for each, query in role.queries.items() if ("query", name, each) not in names},
        )
        for name, role in resolved.roles.items()
    }
    gone = {right.holder for right in withheld if right.kind in UNMISTAKABLE_KINDS and right.kind != "user"}
    users = {}
    for certificate, user in resolved.users.items():
        kept = tuple(role for role in user.roles if ("user", certificate, role) not in names)
        if kept and certificate not in gone:
            users[certificate] = dataclasses.replace(user, roles=kept)
    approvals = {name: approval for name, approval in resolved.approvals.items() if name not in gone}
    staff = [member for member in resolved.staff if member.certificate not in gone]
    return dataclasses.replace(resolved, roles=roles, users=users, approvals=approvals, staff=staff)


def ids_of_user(certificate: str, role: str) -> list[str]:
    """Those by whose loss a server ends the user's sessions."""
    return [Right("certificate", certificate).id, Right("user", certificate, role).id]


def ids_of_role(name: str, policy: Policy, role: ResolvedRole, catalog: Catalog) -> list[str]:
    """Those by whose loss a server ends the role's sessions."""
    keys_in_use = {key for table in role.tables for key in catalog.tables[table].column_keys.values()}
    in_use: dict[str, Collection[str]] = {
        "table": role.tables,
        "key": keys_in_use,
        "view": role.views,
        "query": role.queries,
    }

    def matters(right: Right) -> bool:
        if right.kind == "calls":  # The owner's service holds calls to a lower number by itself.
            return right.terms == UNLIMITED and right.name in role.queries
        return right.kind == "role" or right.name in in_use[right.kind]

    return [right.id for right in _of_role(name, policy.roles[name].listed, role) if matters(right)]

"""policy.toml: the dataset, who may read what of it, and which tables are resident."""

import copy
import functools
import hashlib
import ipaddress
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.base.toml_files import SettingError, TomlTable
from duckseal.dataset.catalog import Catalog
from duckseal.owner.json_files import Json, read_versioned, write_versioned
from duckseal.owner.policy import definitions, expiries, policy_file
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.grants import Resolver
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.policy_file import NAME, PolicyFile
from duckseal.owner.policy.sql.memory import ColumnMemory
from duckseal.storage import locations
from duckseal.storage.locations import Location

# What the settings below were when they last had no mistake. Nobody is cut off by a slip in one of them.
_LAST_GOOD = "settings.json"
_SHARED_SETTINGS = ("dataset", "keys", "compatibility", "resident", "names", "lease")
_SETTINGS = (*_SHARED_SETTINGS, "roles", "users")
_ROLE_SETTINGS = ("tables", "keys", "hide_beneath_views", "unhide", "frozen_clock", "views", "queries")
_WEEK = 7 * 24 * 3600
_LABEL = r"[A-Za-z0-9_]([A-Za-z0-9_-]{0,61}[A-Za-z0-9])?"


@dataclass(frozen=True)
class Lease:
    MOST_STATEMENTS: ClassVar = 4_000_000_000

    seconds: int = policy_file.DEFAULT_LEASE_SECONDS
    statements: int = policy_file.DEFAULT_LEASE_STATEMENTS
    # How long a server's copy of the dataset may be behind the owner's, and how long the owner's may be unreadable.
    lag_seconds: int = 3600

    @classmethod
    def of(cls, table: TomlTable) -> "Lease":
        return cls(
            table.count("seconds", 2, _WEEK) or cls.seconds,
            table.count("statements", 1, cls.MOST_STATEMENTS) or cls.statements,
            table.count("lag_seconds", 1, 52 * _WEEK) or cls.lag_seconds,
        )


def is_host_name(text: str) -> bool:
    """An IP address counts."""
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return len(text) <= 253 and re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text) is not None
    return True


def _user(users: TomlTable, name: str, roles: Collection[str]) -> TomlTable:
    user = users.table(name, ("role", "certificate", "expires"))
    user.choice("role", roles, "")
    if not re.fullmatch("[0-9a-f]{64}", user.text("certificate")):
        user.refuse("certificate", "Add users with `duckseal owner add-user`.")
    if "expires" in user.values and expiries.parse(user.values["expires"]) is None:
        user.refuse("expires", f"It takes {expiries.FORMS}.")
    return user


def _without_twins(users: dict[str, TomlTable], mistakes: Mistakes) -> dict[str, TomlTable]:
    """Nothing tells which of two entries with one certificate is meant."""
    counts = Counter(user.text("certificate") for user in users.values())
    twins = {name for name, user in users.items() if counts[user.text("certificate")] > 1}
    for name in twins:
        problem = "another user has the same certificate. Add each with `duckseal owner add-user`."
        mistakes.add(users[name].fault("certificate", problem))
    return {name: user for name, user in users.items() if name not in twins}


def _host_names(top: TomlTable) -> list[str]:
    if not all(map(is_host_name, names := top.texts("names"))):
        top.refuse("names", 'It takes host names or IP addresses without a port, such as ["db.example.com"].')
    return names


def _read_shared(top: TomlTable, setting: str, folder: Path) -> Any:
    match setting:
        case "dataset":
            return locations.in_setting(top, "dataset", top.text("dataset"), folder)
        case "keys":
            return folder / top.text("keys")
        case "compatibility":
            return top.choice("compatibility", ("postgresql", "duckdb"), "duckdb")
        case "resident":
            return top.texts("resident")
        case "names":
            return _host_names(top)
    return Lease.of(top.table("lease", ("seconds", "statements", "lag_seconds")))


def _last_good(folder: Path) -> Json:
    with suppress(DucksealError, OSError):
        return read_versioned(folder / _LAST_GOOD) or {}
    return {}


def _mended(top: TomlTable, folder: Path, mistakes: Mistakes, *, has_unknown: bool) -> TomlTable:
    """A shared setting that has a mistake, or may be the misspelt one, has its last good value."""
    values, last_good = dict(top.values), _last_good(folder)
    for setting in _SHARED_SETTINGS:
        try:
            _read_shared(top, setting, folder)
            if setting in values or not has_unknown:
                continue
        except SettingError as mistake:
            mistakes.add(mistake)
        values.pop(setting, None)
        if setting in last_good:
            values[setting] = last_good[setting]
    return TomlTable(values, top.where, None)


@dataclass(frozen=True)
class Policy:
    folder: Path
    file: PolicyFile
    dataset: Location
    keys: Path
    _top: TomlTable
    roles: dict[str, TomlTable]
    # Those with a setting that is not understood. It may have been meant to limit them, so they get nothing.
    unclear_roles: frozenset[str]
    # Whether a role that is missing may only be misspelt.
    may_hide_roles: bool
    # Each role's views and approved queries.
    definitions: dict[str, list[Definition]]
    # Without those that have a mistake.
    users: dict[str, TomlTable]
    compatibility: str
    names: list[str]
    lease: Lease
    # What is wrong with the file by itself, whatever the dataset holds.
    mistakes: tuple[SettingError, ...]

    @classmethod
    def load(cls, folder: Path) -> "Policy":
        """Raises at any mistake."""
        policy = cls.read(folder)
        Mistakes(folder / NAME, policy.mistakes).raise_any()
        return policy

    @classmethod
    def read(cls, folder: Path) -> "Policy":
        """Without what has a mistake. It raises only if there is no going on."""
        file, mistakes = PolicyFile.read(folder), Mistakes(folder / NAME)
        top = TomlTable.load(folder / NAME, None)
        if file != PolicyFile.read(folder):
            raise DucksealError(f"{folder / NAME} is being written. Try again.")
        with mistakes.noting():
            TomlTable(top.values, top.where, _SETTINGS)
        has_unknown = not set(top.values) <= set(_SETTINGS)
        top = _mended(top, folder, mistakes, has_unknown=has_unknown)
        try:
            shared = {setting: _read_shared(top, setting, folder) for setting in _SHARED_SETTINGS}
            listed_roles, listed_users = top.table("roles", None), top.table("users", None)
        except SettingError as mistake:
            mistakes.add(mistake)
            mistakes.raise_any()
        if not file.is_recognisable or (has_unknown and not _last_good(folder)):
            mistakes.raise_any()
        roles, users, unclear = {}, {}, set(listed_roles.values)
        for name in listed_roles.values:
            with mistakes.noting():
                roles[name] = listed_roles.table(name, None)  # An unknown setting hides no other mistake.
                listed_roles.table(name, _ROLE_SETTINGS)
                unclear.remove(name)
        for name in listed_users.values:
            with mistakes.noting():
                users[name] = _user(listed_users, name, listed_roles.values)
        users = _without_twins(users, mistakes)
        defined = {name: definitions.of_role(role, mistakes) for name, role in roles.items()}
        return cls(
            folder,
            file,
            shared["dataset"],
            shared["keys"],
            top,
            roles,
            frozenset(unclear),
            has_unknown or not unclear <= roles.keys(),
            defined,
            users,
            shared["compatibility"],
            shared["names"],
            shared["lease"],
            tuple(mistakes.found),
        )

    def keep_shared_settings(self) -> None:
        shared = {setting: self._top.values[setting] for setting in _SHARED_SETTINGS if setting in self._top.values}
        if _last_good(self.folder) != {"version": 1, **shared}:
            write_versioned(self.folder / _LAST_GOOD, shared)

    @functools.cached_property
    def _names_by_certificate(self) -> dict[str, str]:
        return {user.text("certificate"): name for name, user in self.users.items()}

    def user_with(self, certificate: str) -> str | None:
        return self._names_by_certificate.get(certificate)

    def max_calls(self) -> dict[tuple[str, str], int]:
        """By role and query, for those that have it."""
        queries = ((role, query) for role, defined in self.definitions.items() for query in defined)
        return {(role, query.name): query.max_calls for role, query in queries if query.max_calls is not None}

    @functools.cached_property
    def digest(self) -> str:
        """Of the file's values, without its comments."""
        return hashlib.sha256(json.dumps(self._top.values, sort_keys=True, default=str).encode()).hexdigest()

    def expired(self) -> set[str]:
        return {name for name, user in self.users.items() if expiries.has_passed(user.values.get("expires"))}

    @contextmanager
    def _remembering(self, catalog: Catalog) -> Iterator[ColumnMemory]:
        """What is learnt is saved before any key is sent on the strength of it."""
        with durable.locked(self.folder):
            stored = ColumnMemory.load(self.folder)
            memory = copy.deepcopy(stored) or ColumnMemory()
            if stored is None and any(self.definitions.values()):
                from duckseal.owner.policy.sql import migration

                memory = migration.first_memory(self.folder, self.keys, self.definitions, catalog)
            yield memory
            if memory != stored:
                memory.save(self.folder)

    def _resolve_roles(self, catalog: Catalog, mistakes: Mistakes) -> tuple[dict[str, Any], Resolver]:
        with self._remembering(catalog) as memory:
            memory.note_roles(list(self.roles))
            resolver = Resolver(catalog, memory, mistakes)
            roles = {name: resolver.role(name, role, self.definitions[name]) for name, role in self.roles.items()}
        return {name: role for name, role in roles.items() if name not in self.unclear_roles}, resolver

    def still_hidden(self, catalog: Catalog) -> dict[str, list[str]]:
        """By role: the tables that it lacks only because of views or queries that it no longer has."""
        return self._resolve_roles(catalog, Mistakes(self.folder / NAME))[1].still_hidden

    def resolve(self, catalog: Catalog, mistakes: Mistakes) -> dict[str, Any]:
        """What it grants of that revision. Whatever has a mistake is noted, and grants nothing."""
        roles, resolver = self._resolve_roles(catalog, mistakes)
        users: dict[str, Json] = {}
        expired = self.expired()
        for name, user in self.users.items():
            end = expiries.end_of(user.values.get("expires"))
            if name not in expired:
                users[user.text("certificate")] = {"name": name, "role": user.text("role")}
                users[user.text("certificate")] |= {} if end is None else {"expires": end}
        return {
            # Left out at its default, so that an older policy keeps its revision.
            **({} if self.compatibility == "duckdb" else {"compatibility": self.compatibility}),
            "resident": resolver.tables(self._top, "resident"),
            "roles": roles,
            "users": users,
        }

"""What can still be read of a policy.toml that is not valid TOML. It is used only to take away, never to grant."""

import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from duckseal.base import toml_files
from duckseal.owner.json_files import Json
from duckseal.owner.policy import expiries
from duckseal.owner.policy.listed_rights import ListedRights, sql_of

# One that has lost its bracket. The lines below it belong to another table.
_BROKEN_HEADER = re.compile(r"[^=#]*\b(roles|users)\.")


@dataclass(frozen=True)
class SalvagedUser:
    certificate: str
    # Each is None if no line of the entry says it.
    roles: frozenset[str] | None
    end: int | None


@dataclass(frozen=True)
class SalvagedPolicy:
    roles: dict[str, ListedRights]
    users: list[SalvagedUser]

    @functools.cached_property
    def roles_by_certificate(self) -> dict[str, list[frozenset[str]]]:
        """Those of each entry that has the certificate."""
        found: dict[str, list[frozenset[str]]] = {}
        for user in self.users:
            if user.roles is not None:
                found.setdefault(user.certificate, []).append(user.roles)
        return found


def _merge(into: Json, values: Json) -> None:
    for name, value in values.items():
        if isinstance(value, dict) and isinstance(into.get(name), dict):
            _merge(into[name], value)
        else:
            into[name] = value


def _parsed(text: str) -> Json | None:
    with suppress(toml_files.InvalidTomlError):
        return toml_files.parse(text + "\n")
    return None


def _own_lines(lines: list[str]) -> Iterator[str]:
    """Those up to where the next table seems to begin, if its header is broken or gone."""
    names = set()
    for line in lines:
        name, has_value, _ = (part.strip() for part in line.partition("="))
        if _BROKEN_HEADER.match(line) or (has_value and name in names):
            return
        names.add(name)
        yield line


def _values_in(text: str) -> Json:
    """Those of each table that parses. Of one that does not, each of its lines that parses below its header."""
    values: Json = {}
    for table in re.split(r"(?m)^(?=[ \t]*\[)", text):
        if (whole := _parsed(table)) is not None:
            _merge(values, whole)
            continue
        header, *lines = table.split("\n")
        if header.lstrip().startswith("["):
            for line in _own_lines(lines):
                _merge(values, _parsed(f"{header}\n{line}") or {})
    return values


def _tables_in(values: Json, name: str) -> dict[str, Json]:
    listed = values.get(name)
    return {key: each for key, each in listed.items() if isinstance(each, dict)} if isinstance(listed, dict) else {}


def _user(values: Json) -> SalvagedUser:
    listed = values.get("role")
    roles = None if listed is None else frozenset(map(str, listed if isinstance(listed, list) else [listed]))
    return SalvagedUser(str(values.get("certificate")), roles, expiries.end_of(values.get("expires")))


def _rights(role: Json) -> ListedRights:
    """A view whose line of SQL cannot be read has not been changed, for all that is known."""
    views = role["views"] if isinstance(role.get("views"), dict) else {}
    return ListedRights.of(role | {"views": {name: view for name, view in views.items() if sql_of(view) is not None}})


def read(text: str) -> SalvagedPolicy:
    values = _values_in(text)
    roles = {name: _rights(role) for name, role in _tables_in(values, "roles").items()}
    return SalvagedPolicy(roles, list(map(_user, _tables_in(values, "users").values())))

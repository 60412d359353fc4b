"""What a role's entry lists, whatever mistakes it has. A part with a mistake is not meant to be taken away."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass

UNLIMITED = "inf"
_NO_TERMS = ("max_calls", "description")


def _names(value: object) -> frozenset[str] | None:
    if value is None:
        return None
    return frozenset(each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))


def _entries(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}


def _digest(definition: object) -> str:
    """It goes into the ids of rights, which are stored. So it is of the values as they were written."""
    terms = {k: v for k, v in definition.items() if k not in _NO_TERMS} if isinstance(definition, dict) else definition
    return hashlib.sha256(json.dumps(terms, sort_keys=True, default=str).encode()).hexdigest()[:32]


def sql_of(view: object) -> object:
    """A view is the same right whether it is written as its SQL or as a table. None for a table that has no SQL."""
    return view.get("sql") if isinstance(view, dict) else view


def _view_terms(view: object) -> object:
    return view if _entries(view).keys() & {"min_group", "unit"} else sql_of(view)


def _max_calls(query: object) -> str:
    limit = _entries(query).get("max_calls")
    return str(limit) if type(limit) is int else UNLIMITED


def _takes_list(query: object) -> bool:
    """Either setting is enough, since the other may be the mistake."""
    parameters = map(_entries, _entries(_entries(query).get("parameters")).values())
    return any("columns" in each or str(each.get("type")).strip().upper() == "TABLE" for each in parameters)


@dataclass(frozen=True)
class ListedRights:
    # None if the entry lacks the setting. Either may have "*".
    tables: frozenset[str] | None
    keys: frozenset[str] | None
    # By name: a digest of its SQL and its parameters.
    views: dict[str, str]
    queries: dict[str, str]
    # For each query: a number, or UNLIMITED.
    max_calls: dict[str, str]
    has_table_parameter: bool

    @classmethod
    def of(cls, role: Mapping[str, object]) -> "ListedRights":
        views, queries = _entries(role.get("views")), _entries(role.get("queries"))
        return cls(
            _names(role.get("tables")),
            _names(role.get("keys")),
            {name: _digest(_view_terms(view)) for name, view in views.items()},
            {name: _digest(query) for name, query in queries.items()},
            {name: _max_calls(query) for name, query in queries.items()},
            any(map(_takes_list, queries.values())),
        )

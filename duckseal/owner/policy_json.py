"""A resolved policy as the owner's protocol has it. docs/reference/formats.md describes that.

The hash of this form is stored, so a field that is absent here must not become an empty one.
"""

import hashlib
import json

from duckseal.owner.json_files import Json
from duckseal.owner.policy.resolved import (
    ResolvedParameter,
    ResolvedPolicy,
    ResolvedQuery,
    ResolvedRole,
    ResolvedSql,
    ResolvedUser,
)


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _of_parameter(parameter: ResolvedParameter) -> Json:
    limits = _present(choices=parameter.choices or None, min=parameter.min, max=parameter.max)
    return {"name": parameter.name, "type": parameter.type, **limits}


def _of_sql(sql: ResolvedSql) -> Json:
    optional = _present(shown=sql.shown or None, description=sql.description or None)
    return {"sql": sql.sql, "tables": sql.tables, "keys": sql.keys, "columns": sql.columns, **optional}


def _of_query(query: ResolvedQuery) -> Json:
    parameters = list(map(_of_parameter, query.parameters))
    return _of_sql(query) | {"parameters": parameters, "is_ordered": query.is_ordered, "is_counted": query.is_counted}


def _of_role(role: ResolvedRole) -> Json:
    views = {name: _of_sql(view) for name, view in role.views.items()}
    queries = {name: _of_query(query) for name, query in role.queries.items()}
    return _present(tables=role.tables, keys=role.keys, views=views or None, queries=queries or None)


def _of_user(user: ResolvedUser) -> Json:
    return _present(name=user.name, role=user.role, expires=user.expires)


def of_policy(policy: ResolvedPolicy) -> Json:
    return {
        "resident": policy.resident,
        "roles": {name: _of_role(role) for name, role in policy.roles.items()},
        "users": {certificate: _of_user(user) for certificate, user in policy.users.items()},
    }


def for_server(policy: ResolvedPolicy) -> Json:
    """With what the hash leaves out."""
    values = of_policy(policy)
    for name, role in policy.roles.items():
        for kind, parts in (("views", role.views), ("queries", role.queries)):
            for part, sql in parts.items():
                if sql.written != sql.sql:
                    values["roles"][name][kind][part]["written"] = sql.written
                if sql.has_frozen_clock:
                    values["roles"][name][kind][part]["has_frozen_clock"] = True
    return values


def hash_of(values: Json) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

"""A resolved policy as the owner's protocol has it. docs/reference/formats.md describes that.

The hash of this form is stored, so a field that is absent here must not become an empty one.
"""

import hashlib
import json

from duckseal.owner.json_files import Json
from duckseal.owner.policy import expiries, rights
from duckseal.owner.policy.resolved import (
    ResolvedApproval,
    ResolvedParameter,
    ResolvedPolicy,
    ResolvedQuery,
    ResolvedRole,
    ResolvedSql,
    ResolvedUser,
)
from duckseal.owner.policy.rights import Right


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _of_parameter(parameter: ResolvedParameter) -> Json:
    limits = _present(choices=parameter.choices or None, min=parameter.min, max=parameter.max)
    limits |= _present(columns=parameter.columns or None, min_rows=parameter.min_rows)
    return {"name": parameter.name, "type": parameter.type, **limits}


def _of_sql(sql: ResolvedSql) -> Json:
    optional = _present(shown=sql.shown or None, description=sql.description or None, min_group=sql.min_group)
    return {"sql": sql.sql, "tables": sql.tables, "keys": sql.keys, "columns": sql.columns, **optional}


def _of_query(query: ResolvedQuery) -> Json:
    parameters = list(map(_of_parameter, query.parameters))
    flags = {"is_ordered": query.is_ordered, "is_counted": query.is_counted}
    return _of_sql(query) | _present(parameters=parameters, max_calls=query.max_calls) | flags


def _of_role(role: ResolvedRole) -> Json:
    views = {name: _of_sql(view) for name, view in role.views.items()}
    queries = {name: _of_query(query) for name, query in role.queries.items()}
    optional = _present(views=views or None, queries=queries or None, expects_lists=role.expects_lists or None)
    return {"tables": role.tables, "keys": role.keys, **optional}


def _of_user(user: ResolvedUser) -> Json:
    return _present(name=user.name, role=user.roles[0] if len(user.roles) == 1 else user.roles, expires=user.expires)


def _terms_of(approval: ResolvedApproval) -> str:
    """A server compares the parties' texts, so nothing in this may depend on who writes it."""
    agreement, sql = approval.agreement, approval.sql
    parties = {
        name: _present(
            certificate=party.certificate, tables=sorted(party.tables), revision=party.revision, digests=party.digests
        )
        for name, party in agreement.parties.items()
    }
    terms = {
        "name": agreement.name,
        "file": agreement.file_hash,
        "parties": parties,
        "recipients": {certificate: name for name, certificate in agreement.recipients.items()},
        "expires": expiries.end_of(agreement.expires),
        "views": {name: _of_sql(view) | {"reads": view.reads} for name, view in sql.views.items()},
        "queries": {name: _of_query(query) | {"reads": query.reads} for name, query in sql.queries.items()},
    }
    return json.dumps(terms, sort_keys=True)


def _of_approval(approval: ResolvedApproval) -> Json:
    return {"terms": _terms_of(approval), "keys": approval.keys, "right": Right("agreement", approval.agreement.id).id}


def _for_login(certificate: str, user: ResolvedUser) -> Json:
    roles = [{"name": role, "rights": rights.ids_of_user(certificate, role)} for role in user.roles]
    return _present(name=user.name, roles=roles, expires=user.expires)


def of_policy(policy: ResolvedPolicy) -> Json:
    return {
        "resident": policy.resident,
        "roles": {name: _of_role(role) for name, role in policy.roles.items()},
        "users": {certificate: _of_user(user) for certificate, user in policy.users.items()},
    } | _present(
        agreements=list(map(_of_approval, policy.approvals.values())) or None,
        staff={member.certificate: str(member) for member in policy.staff} or None,
    )


def for_server(policy: ResolvedPolicy) -> Json:
    """With what the hash leaves out."""
    values: Json = {"agreements": [], "staff": {}} | of_policy(policy)
    values["users"] = {certificate: _for_login(certificate, user) for certificate, user in policy.users.items()}
    for name, role in policy.roles.items():
        for kind, parts in (("views", role.views), ("queries", role.queries)):
            for part, sql in parts.items():
                values["roles"][name][kind][part]["reads"] = sql.reads
                if sql.written != sql.sql:
                    values["roles"][name][kind][part]["written"] = sql.written
                if sql.has_frozen_clock:
                    values["roles"][name][kind][part]["has_frozen_clock"] = True
    return values


def hash_of(values: Json) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

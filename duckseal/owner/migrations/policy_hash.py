"""The hashes that state.json may have for a policy that has not changed since, which then keeps its revision."""

from duckseal.owner import policy_json
from duckseal.owner.policy.resolved import ResolvedPolicy


def former_hashes(sent: ResolvedPolicy, meant: ResolvedPolicy) -> frozenset[str]:
    """`meant` also has the parts that could not be granted.

    The hash covered `compatibility` unless that was "duckdb", and an empty list for views or queries that all failed.
    It did not cover the number of `max_calls`.
    """
    values = policy_json.of_policy(sent)
    for role_values in values["roles"].values():
        for query in role_values.get("queries", {}).values():
            query.pop("max_calls", None)
    for name, role in meant.roles.items():
        if role.views:
            values["roles"][name].setdefault("views", {})
        if role.queries:
            values["roles"][name].setdefault("queries", {})
    return frozenset(map(policy_json.hash_of, (values, values | {"compatibility": "postgresql"})))

"""Refuses an approved query that would tell its caller the pseudonym of a value of the caller's choice."""

from duckseal.owner.json_files import Json
from duckseal.owner.policy.sql import lineage, trees
from duckseal.owner.policy.sql.binder import BindError
from duckseal.owner.policy.sql.lineage import COLUMN, GENERATED, PARAMETER, Lineage, UnknownOperator
from duckseal.owner.policy.sql.statement import Statement

_REVERSES = "would let callers reverse pseudonyms"


def _with_visible_parameters(statement: Statement) -> tuple[str, Json]:
    """Its SQL and its plan."""
    try:
        filled = statement.filled(lineage.as_typed_parameter)
        return filled, statement.binder.plan(filled)
    except BindError:
        filled = statement.filled(lineage.as_marked_constant)
        return filled, statement.binder.plan(filled)


def require_none(statement: Statement) -> None:
    definition, written = statement.definition, trees.calls(statement.tree, "pseudonym")
    if not (statement.declared and written):
        return
    in_sources = trees.nodes(trees.nodes(statement.tree, "TABLE_FUNCTION"), "VALUE_PARAMETER")
    try:
        filled, plan = _with_visible_parameters(statement)
        found = Lineage(plan, sources_take_parameters=bool(in_sources))
    except (BindError, UnknownOperator) as error:
        raise statement.fault(
            f"its parameters cannot be followed ({error}), and one that reached pseudonym() {_REVERSES}. Write a "
            "constant there, or do without pseudonym().",
            written[0],
        ) from None
    steered = found.steered()
    for call in found.calls:
        place = call.place if call.place < len(filled.encode()) else None
        if PARAMETER in call.origins:
            problem = f"pseudonym() of a value that depends on a parameter {_REVERSES}. Have them pass one instead."
            raise definition.fault(problem, place, filled)
        for column in sorted(
            origin.name for origin in lineage.overlapping(call.origins, steered) if origin.kind == COLUMN
        ):
            problem = f"pseudonym() of {column}, which is also compared or combined with a parameter, {_REVERSES}."
            raise definition.fault(f"{problem} Have them pass a pseudonym, and compare that.", place, filled)
        if GENERATED in call.origins:
            problem = f"pseudonym() of a count or another value that no table holds {_REVERSES}, by steering it."
            raise definition.fault(f"{problem} Give it a table's column.", place, filled)

"""An agreement in plain words, for the party that is about to approve it."""

import textwrap
from collections.abc import Iterator

from duckseal.base.quoting import shown_name
from duckseal.base.text_tables import counted, format_table
from duckseal.cli.owner import granting
from duckseal.owner.approving import Proposal
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.resolved import ResolvedQuery, ResolvedSql


def _label(table: str, column: str) -> str:
    return ".".join(map(shown_name, (*table.split(".", 1), column)))


def _own_data(proposal: Proposal) -> Iterator[str]:
    sql, rows = proposal.approval.sql, []
    read = {(t, c) for each in (*sql.views.values(), *sql.queries.values()) for t in each.reads for c in each.reads[t]}
    for table, columns in proposal.column_keys.items():
        for column, keys in columns.items():
            use = "read" if (f"{proposal.party}.{table}", column) in read else "offered, and no SQL reads it"
            key = f"with the key {', '.join(keys)}" if keys else "with the table's footer key"
            rows.append((f"{shown_name(table)}.{shown_name(column)}", key, use))
    yield "Of your data it opens these columns, in all their rows:"
    yield format_table(rows, indent="  ")
    when = "when you last approved this" if proposal.was_approved else "at first"
    yield from (f"  {label} is the column that was named {old} {when}." for label, old in proposal.renamed)


def _parties(proposal: Proposal) -> Iterator[str]:
    rows = []
    for name, party in proposal.approval.agreement.parties.items():
        pin = f"pinned at revision {party.revision}" if party.revision else "NOT PINNED"
        rows.append((f"{name} (you)" if name == proposal.party else name, party.certificate, pin))
    yield "Parties:"
    yield format_table(rows, indent="  ")


def _definition(definition: Definition, sql: ResolvedSql) -> Iterator[str]:
    if isinstance(sql, ResolvedQuery):
        limit = definition.max_calls
        calls = "ANY NUMBER of calls" if limit is None else f"{counted(limit, 'call')} for each recipient"
        yield f"  query {definition.name}({', '.join(each.name for each in sql.parameters)}), {calls}"
        yield from map(granting.parameter_line, sql.parameters)
    else:
        yield f"  view {shown_name(definition.name)}, which they can query freely"
    yield granting.listed("gives", [shown_name(name) for name, _ in sql.columns])
    reads = [_label(table, column) for table, columns in sql.reads.items() for column in columns]
    counts = [f"the number of rows of {shown_name(table)}" for table, columns in sql.reads.items() if not columns]
    yield granting.listed("reads", [*reads, *counts] or ["no table"])
    if sql.min_group:
        yield granting.groups_line(sql.min_group, sql.unit)
    else:
        yield "    NO min_group: it may show single rows"
    yield textwrap.indent(textwrap.dedent(definition.sql.expandtabs(4)).strip(), "    | ", lambda _: True)


def _risks(proposal: Proposal) -> Iterator[str]:
    agreement, sql = proposal.approval.agreement, proposal.approval.sql
    others = {name: party for name, party in agreement.parties.items() if name != proposal.party}
    if unpinned := [name for name, party in others.items() if not party.revision]:
        yield (
            f"{' and '.join(unpinned)} can change their rows between two results. With a recipient's help, the "
            "difference tells them about a single person of yours. A pin prevents that, and max_calls limits it."
        )
    if others:
        yield "A party can put one real person among made-up ones. min_group then counts those too."
        yield "A party that repeats a person's row makes them stand out of a sum, unless the SQL takes each one once."
    for name, each in (*sql.views.items(), *sql.queries.items()):
        reads_own = any(table.startswith(f"{proposal.party}.") for table in each.tables)
        if reads_own and each.unit and not each.unit.startswith(f"{proposal.party}."):
            yield f"The unit of {shown_name(name)} is not your column. Many of its values may be one person of yours."
    yield "Ask each party and recipient for their fingerprint yourself. Whoever has a recipient's key gets the results."


def lines(proposal: Proposal) -> Iterator[str]:
    agreement, sql = proposal.approval.agreement, proposal.approval.sql
    yield f"Agreement {agreement.id}, until {agreement.expires}\n"
    yield from _parties(proposal)
    yield from _own_data(proposal)
    yield "Only these get the results:"
    yield format_table(list(agreement.recipients.items()), indent="  ")
    yield "They get:"
    for definition in agreement.definitions:
        yield from _definition(definition, (sql.views if definition.is_view else sql.queries)[definition.name])
    yield "Bear in mind:"
    yield from (textwrap.fill(risk, 120, initial_indent="  - ", subsequent_indent="    ") for risk in _risks(proposal))

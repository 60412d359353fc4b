"""`duckseal owner check` and `preview`."""

import argparse
import dataclasses
import textwrap
from collections.abc import Iterator

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.base.quoting import shown_name, shown_value
from duckseal.base.text_tables import counted
from duckseal.base.toml_files import FileMistakes, PlacedMistake
from duckseal.cli import json_output
from duckseal.owner import policy_check
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import meaning_changes, policy_version
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedParameter
from duckseal.owner.policy_check import CheckedAgreement, CheckedColumn, CheckedRole, CheckedView, PolicyCheck


def listed(label: str, items: list[str]) -> str:
    return textwrap.fill(", ".join(items), 120, initial_indent=f"    {label}: ", subsequent_indent=" " * 6)


def _columns(columns: list[CheckedColumn]) -> str:
    return listed("columns", [f"{shown_name(column.name)} {column.type}" for column in columns])


def _described(label: str, text: str | None) -> list[str]:
    return [f"    {label}: {shown_value(text)}"] if text else []


def groups_line(min_group: int, unit: str | None) -> str:
    return f"    only rows whose every figure is about {min_group} or more different values of {unit}"


def _derived(view: CheckedView, role: CheckedRole) -> Iterator[str]:
    yield from _described("description", view.description)
    yield _columns(view.columns)
    whole, own_tables = " (WHICH THE ROLE ALSO HAS WITH ALL ITS ROWS)", [table.name for table in role.tables]
    yield listed("from", [shown_name(name) + whole * (name in own_tables) for name in view.tables] or ["no table"])
    if view.column_keys:
        yield listed("with the column keys", view.column_keys)
    if view.min_group:
        yield groups_line(view.min_group, view.unit)
    if view.later_columns:
        yield listed("without the later columns, until it names them", view.later_columns)


def parameter_line(parameter: ResolvedParameter) -> str:
    if parameter.columns:
        columns = ", ".join(f"{shown_name(name)} {kind}" for name, kind in parameter.columns)
        rows = f"at least {parameter.min_rows} rows, one for each {shown_name(parameter.columns[0][0])}"
        return listed(parameter.name, [f"the caller's table ({columns})", rows])
    limits = [
        f"{word} {bound if bound.isprintable() else shown_value(bound)}"
        for word, bound in (("from", parameter.min), ("up to", parameter.max))
        if bound is not None
    ]
    limits += [f"one of {', '.join(map(shown_name, parameter.choices))}"] if parameter.choices else []
    return listed(parameter.name, [parameter.type, *(limits or ["any value"])])


def _role(role: CheckedRole) -> Iterator[str]:
    yield f"role {shown_name(role.name)}: {', '.join(role.users) or 'no users'}"
    for table in role.tables:
        yield f"  table {shown_name(table.name)}, with all its rows"
        yield from _described("comment", table.description)
        yield _columns(table.columns)
        for column, text in table.column_descriptions.items():
            yield from _described(f"comment on {shown_name(column)}", text)
        if table.hidden_columns:
            yield listed("without", list(map(shown_name, table.hidden_columns)))
    for name in role.hidden_tables:
        yield f"  not table {shown_name(name)}, which was beneath a view or query"
        yield f"    to grant it with all its rows, add to the role: unhide = [{shown_value(name)}]"
    for view in role.views:
        yield f"  view {shown_name(view.name)}"
        yield from _derived(view, role)
    for query in role.queries:
        limit = query.max_calls
        calls = "any number of calls" if limit is None else f"{counted(limit, 'call')} for each user"
        yield f"  query {query.name}({', '.join(each.name for each in query.parameters)}), {calls}"
        yield from map(parameter_line, query.parameters)
        yield from _derived(query, role)
    if any(each.columns for query in role.queries for each in query.parameters):
        yield "  its users bring lists, so the audit log has only the first word of their SQL, and what it reads"


def _agreement(agreement: CheckedAgreement) -> str:
    lines = [f"agreement {agreement.id}, until {agreement.expires}: {', '.join(agreement.recipients)}"]
    lines.append(listed("opens", agreement.columns))
    lines += [listed("with the column keys", agreement.column_keys)] if agreement.column_keys else []
    return "\n".join(lines) + "\n"


def _failure_as_json(error: DucksealError) -> str:
    mistakes = error.mistakes if isinstance(error, FileMistakes) else [PlacedMistake(None, str(error))]
    unknown = dict.fromkeys(field.name for field in dataclasses.fields(PolicyCheck))
    return json_output.document({"ok": False, "mistakes": list(map(dataclasses.asdict, mistakes)), **unknown})


def check(arguments: argparse.Namespace) -> None:
    try:
        owner = Owner(arguments.folder)
        if not policy_version.migrate(owner.folder):
            meaning_changes.tell_again(owner.folder)
        found = policy_check.check(owner)
    except DucksealError as error:
        if arguments.json:
            print(_failure_as_json(error), flush=True)
        raise
    if arguments.json:
        print(json_output.document({"ok": True, "mistakes": [], **dataclasses.asdict(found)}), flush=True)
    else:
        for role in found.roles:
            print(*_role(role), "", sep="\n")
        for line in (*map(_agreement, found.agreements), *found.staff):
            print(line)
        print(f"The policy checks against revision {found.dataset_revision} of the dataset.", flush=True)
    if found.needs_service:
        warn("it sets max_calls, so it needs `duckseal owner serve`.")


def preview(arguments: argparse.Namespace) -> None:
    from duckseal.client import remote_shell
    from duckseal.owner import agreement_preview
    from duckseal.owner import preview as previews

    owner = Owner(arguments.folder)
    policy_version.migrate(owner.folder)
    policy, spill = Policy.load(owner.folder), durable.own_spill_folder()
    if arguments.agreement:
        previewed = agreement_preview.connected(owner, policy, arguments.agreement, arguments.sample, spill)
    elif arguments.sample:
        raise DucksealError("--sample stands in for another party's table, so it goes with --agreement.")
    else:
        previewed = previews.connected(policy, arguments.role, spill)
    with previewed as connection:
        remote_shell.run(connection, arguments)

"""`duckseal owner log`."""

import argparse
import datetime
import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from duckseal.base.errors import DucksealError, suggest, warn
from duckseal.base.quoting import shown_value
from duckseal.base.text_tables import counted
from duckseal.dataset.names import is_within
from duckseal.owner.log_search import LogSearch
from duckseal.owner.log_sources import Logs

_FAULTS = ("gap", "unfinished", "lost")


def _print_line(record: dict[str, Any]) -> None:
    time = datetime.datetime.fromtimestamp(record.pop("host_time"), datetime.UTC) if "host_time" in record else "-"
    start = f"{record.pop('instance')[:8]} {record.pop('number')} {time} {record.pop('event')}"
    print(start, *(f"{name}={shown_value(value)}" for name, value in record.items()))  # SQL stays one inert line.


def _warn_of_no_record(name: str, known: set[str]) -> None:
    warn(f"no record at all has {shown_value(name)}. {suggest(name, list(filter(str.isprintable, known)))}")


def _warn_of_blind_spots(arguments: argparse.Namespace, search: LogSearch) -> None:
    """A slip of the pen, or an old log, must not pass for proof that nobody has read it."""
    if arguments.column is not None and search.without_columns:
        names = ", ".join(name[:16] for name in sorted(search.without_columns))
        warn(f"these logs are of an earlier release, and have no columns to search. Read their SQL: {names}")
    if search.names and not any(is_within(name, known) for name in search.names for known in search.columns):
        _warn_of_no_record(arguments.column, search.columns)
    if arguments.user is not None and arguments.user not in search.people:
        _warn_of_no_record(arguments.user, search.people)


def _show(logs: Logs, search: LogSearch, arguments: argparse.Namespace) -> None:
    """What is wrong with a log is shown whatever the search, since it may hide a match."""
    events: Counter[str] = Counter()
    seen, losses = set(), []
    for record in logs.records():
        events[record["event"]] += 1
        seen.add(record["instance"])
        if record["event"] == "unfinished":
            warn(
                f"the log of {record['instance'][:16]} ends in half a record. A crash or a full disk does that, and "
                "the statement then never ran; but so would a host that cut the log short."
            )
        if record["event"] == "lost":
            losses.append(f"The log of {record['instance'][:16]} has lost its tail: {record['problem']}.")
        if record["event"] not in _FAULTS and not search.matches(record):
            continue
        if arguments.json:
            print(json.dumps(record))
        else:
            _print_line(record)
    _warn_of_blind_spots(arguments, search)
    if logs.is_complete and (missing := sorted(logs.expected - seen)):
        warn(f"there is no log here of these instances that you unlocked: {', '.join(name[:16] for name in missing)}")
    if events["gap"] and events.keys() <= set(_FAULTS):
        raise DucksealError(
            f"No record opens with the key in {arguments.folder}. Check that --folder is the right owner's."
        )
    if events["gap"]:
        raise DucksealError(
            f"The log has {counted(events['gap'], 'gap')}: the host removed, changed or reordered records."
        )
    if losses:
        raise DucksealError(
            f"{' '.join(losses)} If your copy is older than that, copy it again; if not, the host cut it."
        )


def log(arguments: argparse.Namespace) -> None:
    search = LogSearch(arguments.column, arguments.user, arguments.since)
    with tempfile.TemporaryDirectory(prefix="duckseal-") as scratch:
        logs = Logs(arguments.folder, Path(scratch))
        logs.gather(arguments.sources)
        if search.names and (others := search.follow(logs.renamed_columns())):
            warn(f"columns have been renamed, so this also shows each read of {', '.join(map(shown_value, others))}")
        _show(logs, search, arguments)

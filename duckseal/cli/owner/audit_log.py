"""`duckseal owner log`."""

import argparse
import datetime
import functools
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from duckseal.base.errors import DucksealError, warn
from duckseal.base.text_tables import counted
from duckseal.owner import audit, leases
from duckseal.owner.folder import Owner

_FAULTS = ("gap", "unfinished", "lost")


def _records(owner: Owner, paths: list[Path]) -> Iterator[dict[str, Any]]:
    head_of = functools.partial(leases.load, owner.folder)
    for path in paths:
        for file in sorted(path.glob("*.log"), key=lambda file: file.stat().st_mtime) if path.is_dir() else [path]:
            yield from audit.with_outcomes(audit.read(file, owner.audit_key, head_of))


def _print_line(record: dict[str, Any]) -> None:
    time = datetime.datetime.fromtimestamp(record.pop("host_time"), datetime.UTC) if "host_time" in record else "-"
    start = f"{record.pop('instance')[:8]} {record.pop('number')} {time} {record.pop('event')}"
    print(start, *(f"{name}={json.dumps(value)}" for name, value in record.items()))  # SQL stays one inert line.


def log(arguments: argparse.Namespace) -> None:
    owner = Owner(arguments.folder)
    events: Counter[str] = Counter()
    seen, losses = set(), []
    for record in _records(owner, arguments.paths):
        events[record["event"]] += 1
        seen.add(record["instance"])
        if record["event"] == "unfinished":
            warn(
                f"the log of {record['instance'][:16]} ends in half a record. A crash or a full disk does that, and "
                "the statement then never ran; but so would a host that cut the log short."
            )
        if record["event"] == "lost":
            losses.append(f"The log of {record['instance'][:16]} has lost its tail: {record['problem']}.")
        if arguments.json:
            print(json.dumps(record))
        else:
            _print_line(record)
    unlocked = {name for name, instance in owner.state.read().instances.items() if instance.confirmed}
    if any(path.is_dir() for path in arguments.paths) and (missing := sorted(unlocked - seen)):
        warn(f"there is no log here of these instances that you unlocked: {', '.join(name[:16] for name in missing)}")
    if events["gap"] and events.keys() <= set(_FAULTS):
        raise DucksealError(
            f"No record opens with the key in {owner.folder}. Check that --folder is the right owner's."
        )
    if events["gap"]:
        raise DucksealError(
            f"The log has {counted(events['gap'], 'gap')}: the host removed, changed or reordered records."
        )
    if losses:
        raise DucksealError(
            f"{' '.join(losses)} If your copy is older than that, copy it again; if not, the host cut it."
        )

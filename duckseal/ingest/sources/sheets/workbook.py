"""Has another process convert a sheet.

calamine takes memory for every cell between a sheet's corners, and ends its process if there is none. So it gets a
process of its own, whose memory is bounded by the size of the workbook.
"""

import dataclasses
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from duckseal.base.errors import DucksealError
from duckseal.dataset.formats import Format
from duckseal.ingest.request import TextOptions
from duckseal.ingest.sources.inputs import Input
from duckseal.ingest.sources.sheets.facts import REFUSED, TOO_SPARSE, Facts


def as_csv(file: Input, options: TextOptions, notes: list[str]) -> tuple[Input, Facts, IO[bytes]]:
    """The CSV lasts as long as the third result stays open."""
    copy = os.fdopen(os.memfd_create("duckseal-sheet"), "wb")
    request = {"name": file.name, "sheet": options.sheet, "merged": options.merged, "nulls": options.nulls}
    command = [
        sys.executable,
        "-P",
        "-m",
        "duckseal.ingest.sources.sheets.convert",
        str(copy.fileno()),
        json.dumps(request),
    ]
    with file.on_this_machine.open("rb") as book:
        done = subprocess.run(command, stdin=book, capture_output=True, pass_fds=[copy.fileno()], check=False)
    if done.returncode == REFUSED:
        raise DucksealError(json.loads(done.stdout))
    if done.returncode == -signal.SIGABRT or b"MemoryError" in done.stderr:
        raise DucksealError(f"A sheet of {file.name} {TOO_SPARSE}")
    if done.returncode != 0:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise DucksealError(f"Cannot read {file.name} as a workbook: {cause}. Save it again as .xlsx.")
    facts = Facts.from_json(done.stdout.decode())
    notes += facts.notes
    name, path = f'{file.name}, sheet "{facts.sheet}"', Path(f"/proc/self/fd/{copy.fileno()}")
    return dataclasses.replace(file, name=name, path=path, format=Format("csv")), facts, copy


def refuse_doubtful_merges(name: str, facts: Facts, header_line: int, positions: Sequence[int]) -> None:
    """A label that spans rows is that of each. An amount may be their sum, and what spans columns may be anything."""
    for merge in facts.merges:
        columns = sum(merge.first_position <= position <= merge.last_position for position in positions)
        if merge.line > header_line and (merge.is_number or columns > 1):
            raise DucksealError(
                f"{name}: the cells {merge.cells} are merged. Give --merged fill if each of them has that value, or "
                "--merged first if only the first has."
            )

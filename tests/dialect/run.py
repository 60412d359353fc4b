"""Compares this build's server with a real PostgreSQL, and shows where they differ.

    .venv/bin/python -m tests.dialect.run                         # seeds 0-999, of all areas
    .venv/bin/python -m tests.dialect.run --area moments --depth 1 --seeds 0-499
    .venv/bin/python -m tests.dialect.run --only silent --groups 100 --each 1
    echo "SELECT born + 1 FROM edges ORDER BY id" | .venv/bin/python -m tests.dialect.run --sql - --zone Asia/Kolkata

A seed is one case. It is the same case with the same --area, --depth and productions. A failing case is shrunk to its
smallest failing part and rows, and shown under the production at the top of that part. Begin with --depth 1.

| Outcome | PostgreSQL | duckseal |
|---|---|---|
| same | answers | has the same rows in the same order, as text, and the same types and names |
| both fail | fails on the data (class 22) | fails |
| unevaluated | fails on a part | answers without that part, and fails when it is asked for just the part |
| error | answers | fails |
| silent | answers, or fails on the data | gives another answer |
| internal | | fails with XX000, or loses the connection |
| invalid | does not take the statement | |

`table.py` has the columns of `edges`, and `grammar.py` says how to add a production. The exit status is 1 if
`make test-dialect` would fail on these cases, or if a statement of --sql differs.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.dialect import servers, survey
from tests.dialect.cases import Statement
from tests.dialect.generator import case_of
from tests.dialect.judge import Outcome
from tests.dialect.productions import AREAS
from tests.harness.options import seed_range


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--seeds", type=seed_range, default=range(1000), help="a count, or a range such as 100-200 with both ends")
    add("--area", choices=AREAS, help="only this area's productions above the leaves")
    add("--depth", type=int, choices=range(1, 7), help="nest at most so many productions; otherwise 1 to 4")
    add("--only", choices=[each.value for each in survey.FAILURES], help="shrink and show only this outcome")
    add("--shrink", type=int, metavar="N", help="shrink and show only the first N of each outcome")
    add("--groups", type=int, default=40, help="how many productions to show for each outcome")
    add("--each", type=int, default=2, help="how many failures to show for each production")
    add("--list", action="store_true", help="print the cases, and start no server")
    add("--sql", type=argparse.FileType(encoding="utf-8"), metavar="FILE|-", help="compare these, one to a line")
    add("--zone", default="UTC", help="the session's time zone for --sql")
    return parser.parse_args()


def _compare_lines(pair, lines, zone):
    """Returns whether all agree."""
    counted = survey.Survey()
    for line in filter(None, map(str.strip, lines)):
        if line.startswith("--"):
            continue
        verdict = pair.compare(Statement(line, zone))
        counted.count(verdict)
        print(f"{verdict.outcome.value}{verdict.aspect and ', ' + verdict.aspect}: {line}")
        shown = str(verdict).splitlines()
        print(*(f"    {each}" for each in (shown[:1] if verdict.outcome == Outcome.SAME else shown)), sep="\n")
    print(counted.counts())
    return not any(counted.outcomes[outcome] for outcome in survey.FAILURES)


def _compare_seeds(pair, given):
    shown = [Outcome(given.only)] if given.only else survey.FAILURES
    found = survey.of_seeds(pair, given.seeds, given.area, given.depth, shown, given.shrink)
    print(found.examples(given.each, given.groups), found.counts(), sep="\n")
    return not found.faults()


def main():
    given = _arguments()
    if given.list:
        for seed in given.seeds:
            print(f"{case_of(seed, given.area, given.depth).statement()}; seed {seed}")
        return True
    with tempfile.TemporaryDirectory(prefix="duckseal-dialect-") as name:
        folder = Path(name)
        # The server's spill files stay out of the user's own folders.
        os.environ.update({f"XDG_{kind}_HOME": str(folder / kind.lower()) for kind in ("CONFIG", "CACHE", "STATE")})
        with servers.running(folder) as pair:
            return _compare_lines(pair, given.sql, given.zone) if given.sql else _compare_seeds(pair, given)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)

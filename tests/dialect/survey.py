"""Runs many cases, counts their outcomes, and gathers the failures by production."""

import functools
import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.dialect.generator import case_of
from tests.dialect.judge import Outcome
from tests.dialect.shrinking import shrink, verdict_of

# The gravest first.
FAILURES = (Outcome.INTERNAL, Outcome.SILENT, Outcome.ERROR, Outcome.INVALID)
ERROR_LIMIT = 0.05
# Past these the generator is at fault: too many of its cases test nothing.
INVALID_LIMIT, BOTH_FAIL_LIMIT = 0.005, 0.15


@dataclass
class Survey:
    outcomes: Counter = field(default_factory=Counter)
    aspects: Counter = field(default_factory=Counter)
    # Where both fail: how often our SQLSTATE is another, and how often it is not even of class 22.
    other_states: int = 0
    other_classes: int = 0
    # By outcome and production: the label, statement and verdict of each.
    failures: dict = field(default_factory=lambda: defaultdict(list))

    def count(self, verdict):
        self.outcomes[verdict.outcome] += 1
        if verdict.outcome == Outcome.SILENT:
            self.aspects[verdict.aspect] += 1
        if verdict.outcome == Outcome.BOTH_FAIL:
            self.other_states += verdict.ours.state != verdict.theirs.state
            self.other_classes += not verdict.ours.is_about_data

    def share(self, outcome):
        return self.outcomes[outcome] / max(1, self.outcomes.total())

    def faults(self):
        """Why the run fails, if it does."""
        faults = [f"{self.outcomes[each]} {each.value}" for each in FAILURES[:2] if self.outcomes[each]]
        limits = {Outcome.ERROR: ERROR_LIMIT, Outcome.INVALID: INVALID_LIMIT, Outcome.BOTH_FAIL: BOTH_FAIL_LIMIT}
        for outcome, limit in limits.items():
            if self.share(outcome) >= limit:
                faults.append(f"{self.share(outcome):.1%} {outcome.value}, which must be under {limit:.1%}")
        return faults

    def counts(self):
        notes = {
            Outcome.BOTH_FAIL: f"{self.other_states} with another SQLSTATE, {self.other_classes} of another class",
            Outcome.SILENT: ", ".join(f"{count} {aspect}" for aspect, count in self.aspects.most_common()),
        }
        lines = [
            f"{each.value:>12} {self.outcomes[each]:>7} {self.share(each):>7.2%}  {notes.get(each, '')}".rstrip()
            for each in Outcome
        ]
        return "\n".join([f"{self.outcomes.total()} cases", *lines])

    def examples(self, each=2, groups=40):
        """Of each outcome's largest groups, the shortest statements."""
        lines = []
        for outcome in FAILURES:
            found = [(name, group) for (kind, name), group in self.failures.items() if kind == outcome]
            found.sort(key=lambda item: -len(item[1]))
            for name, group in found[:groups]:
                lines.append(f"== {outcome.value}, {len(group)} times: {name}")
                distinct = {statement.sql: (label, statement, verdict) for label, statement, verdict in group}
                for label, statement, verdict in (distinct[sql] for sql in sorted(distinct, key=len)[:each]):
                    lines.append(f"  {statement}; {label}{verdict.aspect and ', ' + verdict.aspect}")
                    lines.append(textwrap.indent(str(verdict), "    "))
            if found[groups:]:
                lines.append(f"== {outcome.value}: {len(found) - groups} smaller groups are left out")
        return "\n".join(lines)


def of_seeds(servers, seeds, area=None, depth=None, shown=FAILURES, most_shrunk=None):
    """All cases are counted. Of each outcome in `shown`, the first `most_shrunk` are shrunk and kept."""
    survey = Survey()
    # Many cases have the same parts.
    compare = functools.lru_cache(maxsize=5_000)(servers.compare)
    for seed in seeds:
        case = case_of(seed, area, depth)
        verdict = verdict_of(case, compare)
        survey.count(verdict)
        if verdict.outcome in shown and (most_shrunk is None or survey.outcomes[verdict.outcome] <= most_shrunk):
            case, verdict = shrink(case, verdict, compare)
            name = "the names of columns" if verdict.aspect == "names" else case.root.name
            survey.failures[verdict.outcome, name].append((f"seed {seed}", case.statement(), verdict))
    return survey

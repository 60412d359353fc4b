"""Says what each unlock in the audit logs has changed, also where a lock or a restart lies between two."""

from collections.abc import Iterator, Mapping
from typing import Any

# What each user, role, view, query, agreement and member of staff has, in words. The key is such as "user ana".
Outline = Mapping[str, str]


def _changes(before: Outline, now: Outline) -> Iterator[str]:
    for subject, words in sorted(now.items()):
        if before.get(subject) != words:
            yield f"{subject} {'changed' if subject in before else 'added'}: {words}"
    yield from (f"{subject} removed" for subject in sorted(before.keys() - now.keys()))


class ChangeFinder:
    """Takes the records of one log after another, with the logs in the order in which they began."""

    def __init__(self) -> None:
        self._by_instance: dict[str, Outline] = {}
        # Each with the time at which some instance got it.
        self._history: list[tuple[float, Outline]] = []

    def _before(self, record: dict[str, Any]) -> Outline:
        """A new instance goes on from the latest outline until then. Replicas' logs may reach past that."""
        if record["instance"] in self._by_instance:
            return self._by_instance[record["instance"]]
        earlier = [each for each in reversed(self._history) if each[0] <= record["host_time"]]
        return max(earlier, key=lambda each: each[0])[1] if earlier else {}

    def explain(self, record: dict[str, Any]) -> None:
        """Gives an unlock its `changes`, in place of its outline."""
        if "whole_outline" not in record and "outline" not in record:
            return
        before = self._before(record)
        if "whole_outline" in record:
            now = record.pop("whole_outline")
        else:
            now = {subject: words for subject, words in {**before, **record.pop("outline")}.items() if words}
        self._by_instance[record["instance"]] = now
        if changes := list(_changes(before, now)):
            record["changes"] = changes
            self._history.append((record["host_time"], now))

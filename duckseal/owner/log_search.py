"""Picks the records of an audit log that answer who read what."""

import datetime
from collections.abc import Collection
from typing import Any

from duckseal.base.errors import DucksealError
from duckseal.dataset.names import fold, is_within, overlap
from duckseal.owner import audit
from duckseal.owner.policy import expiries

# Stands for any table or column: in a search, and in a record whose plan does not tell which it is.
_ANY = "*"


def _start_of(text: str) -> float:
    since = expiries.parse(text)
    if since is None:
        raise DucksealError("--since takes a day, such as 2027-03-31, or a time with its zone: 2027-03-31T18:00:00Z")
    if isinstance(since, datetime.datetime):
        return since.timestamp()
    return datetime.datetime.combine(since, datetime.time(), datetime.UTC).timestamp()


def _is_meant(wanted: str, table: str, columns: list[str]) -> bool:
    """A struct counts for its fields."""
    if table == _ANY or wanted == fold(f"{table}.{_ANY}"):
        return True
    return any(overlap(wanted, table if column == _ANY else f"{table}.{column}") for column in columns)


def _spellings(column: str) -> set[str]:
    """As it is given, and as SQL would read it."""
    plain = column.replace('"', "")
    return {column, plain, plain.removeprefix("public.") if plain.count(".") > 1 else plain}


class LogSearch:
    def __init__(self, column: str | None, user: str | None, since: str | None) -> None:
        if column is not None and "." not in column:
            raise DucksealError(f"--column takes TABLE.COLUMN. For any column of a table, write '{column}.*'")
        # Each name that the column may have in a record.
        self.names = set() if column is None else _spellings(fold(column))
        self._user = user
        self._since = None if since is None else _start_of(since)
        # All that the records have had, by which a misspelt search can be told from one that finds nothing.
        self.columns: set[str] = set()
        self.people: set[str] = set()
        # The instances of releases that recorded no columns.
        self._of_earlier_release: set[str] = set()
        # Those of them that have records in the time that is searched.
        self.without_columns: set[str] = set()

    def follow(self, renamed: Collection[tuple[str, str, str]]) -> list[str]:
        """Adds, and returns, the names that the column has had before and since."""
        pairs = {(fold(f"{table}.{old}"), fold(f"{table}.{new}")) for table, old, new in renamed}
        pairs |= {(new, old) for old, new in pairs}
        given, known = set(self.names), set[str]()
        # A name may come back with more fields behind it, if it has dots. So no rename is followed twice.
        while known != self.names:
            known = set(self.names)
            for old, new in [pair for pair in pairs if any(is_within(name, pair[0]) for name in known)]:
                self.names.update(new + name[len(old) :] for name in known if is_within(name, old))
                pairs.remove((old, new))
        return sorted(self.names - given)

    def matches(self, record: dict[str, Any]) -> bool:
        reads = [each for name in audit.COLUMN_FIELDS for each in record.get(name, {}).items()]
        person = record.get("user") or record.get("by", "").rpartition(" ")[2]
        self.columns.update(f"{table}.{column}" for table, columns in reads for column in (_ANY, *columns))
        self.people.update(filter(None, [person]))
        if record["event"] == "unlock" and "by" not in record:
            self._of_earlier_release.add(record["instance"])
        if self._since is not None and record["host_time"] < self._since:
            return False
        if record["instance"] in self._of_earlier_release:
            self.without_columns.add(record["instance"])
        if self.names and not any(_is_meant(name, *each) for name in self.names for each in reads):
            return False
        return self._user is None or person == self._user

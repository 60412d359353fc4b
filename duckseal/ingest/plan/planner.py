"""From a source's parts and an owner's request to the table, and to what is done with each part.

Nothing here reads or writes. What only the values can tell comes from a `Judge`.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Protocol

from duckseal.base.errors import DucksealError
from duckseal.dataset import column_keys, order, partitions
from duckseal.dataset.names import ByName, fold, is_within
from duckseal.dataset.schema import (
    NULL_TYPE,
    Schema,
    Spellings,
    can_gain_zone,
    differ_in_zone,
    is_number,
    may_spell_twice,
    without_hugeint,
    zoned_type,
)
from duckseal.dataset.table import Table
from duckseal.ingest.plan import key_decisions
from duckseal.ingest.request import Request
from duckseal.ingest.sources.parts import Part, Spelled

_WIDE_DECIMALS = ("DECIMAL(38,9)", "DECIMAL(38,18)")


class Judge(Protocol):
    def common_type(self, first: str, second: str) -> str | None: ...

    def misfit(self, part: Part, column: str, kind: str) -> str | None:
        """A value of the column that the type cannot hold exactly."""

    def stored_misfit(self, column: str, kind: str) -> str | None:
        """The same for the table that is appended to."""

    def respelled(self, column: str, new: Sequence[Spelled], stored: Spellings) -> str | None:
        """A new number that another row may have had with more or fewer zeros at its end."""

    def has_stored_dates_or_int96(self, column: str) -> bool: ...


@dataclass(frozen=True)
class Step:
    part: Part
    # The columns of its files, with the table's names and order, and the types that they are to have there.
    types: dict[str, str]
    # Whether its pages can be encrypted as they are.
    by_pages: bool
    footer_key: str
    column_keys: dict[str, str]
    # Otherwise its rows may join those of the step before.
    begins_file: bool = False
    # For some columns, a type that their values take on the way.
    through: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TablePlan:
    schema: Schema
    column_keys: dict[str, str]
    # The partition columns in the order of their folders, and how those spell them.
    folders: dict[str, str]
    steps: list[Step]
    notes: list[str]
    # What stays of the declared order of the table that is replaced or added to.
    declared_order: order.Order = ()

    @property
    def rows(self) -> int:
        return sum(step.part.rows for step in self.steps)


class _Planner:
    def __init__(self, parts: Sequence[Part], request: Request, existing: Table | None, judge: Judge) -> None:
        self.parts = {part: part.types() for part in parts}
        self.request, self.existing, self.judge = request, existing, judge
        self.kept = existing if request.keeps_rows else None
        self.kept_types = ByName(self.kept.schema.types.items() if self.kept else ())
        self.types = ByName(self.kept_types.items())
        # The columns that every new file gets in the table's type. Others stay as each file has them.
        self.converted: set[str] = set()
        self.notes: list[str] = []

    def first_misfit(self, column: str, kind: str) -> str | None:
        for part, types in self.parts.items():
            is_other = types.get(column) not in (None, kind, NULL_TYPE)
            if is_other and (value := self.judge.misfit(part, column, kind)):
                return f'{part.name} has the {types[column]} value {value} in column "{column}"'
        return None

    def common_type(self, column: str, kinds: Sequence[str]) -> str:
        common = kinds[0]
        for kind in kinds[1:]:
            if (wider := self.judge.common_type(common, kind)) is None:
                raise DucksealError(
                    f'Column "{column}" is {common} in some files and {kind} in others. Make a table of each kind, or '
                    f"give --type {column}=VARCHAR."
                )
            common = wider
        return common

    def own_type(self, column: str, kinds: Sequence[str], asked: str | None) -> str:
        kind = asked or self.common_type(column, kinds)
        if not asked and differ_in_zone(kinds):
            raise DucksealError(
                f'Column "{column}" has a time zone in only some files. If the times without a zone are in UTC, give '
                f"--type {column}={zoned_type(kinds)}."
            )
        if asked:
            self.converted.add(fold(column))
        # Whoever asks for floating point accepts its rounding.
        if asked not in ("FLOAT", "DOUBLE") and (misfit := self.first_misfit(column, kind)):
            why = "the type that it would share with the other files" if asked is None else "as --type asks"
            raise DucksealError(f"{misfit}, and {kind}, {why}, cannot hold it exactly. Choose a type with --type.")
        return kind

    def way_to_retype(self, column: str, kind: str) -> str:
        """Stored rows keep their type. --overwrite would change it, but delete them."""
        assert self.kept is not None
        table, option = shlex.quote(self.kept.folder), shlex.quote(f"{column}={kind}")
        return f"To make the column {kind}, first run `duckseal alter DEST {table} --type {option}`."

    def refuse_misfit(self, column: str, old: str, new: str, misfit: str | None) -> DucksealError:
        holding_both = (
            kind
            for kind in [new, *(_WIDE_DECIMALS if is_number(old) and is_number(new) else ())]
            if self.judge.stored_misfit(column, kind) is None and (kind == new or not self.first_misfit(column, kind))
        )
        retype = self.way_to_retype(column, next(holding_both, "VARCHAR"))
        if misfit is None:
            return DucksealError(
                f'Column "{column}" is {old} in the table, and no wider type keeps all old and new values as they are. '
                f"Leave out --type to keep it so. {retype}"
            )
        advice = "Mend the value."
        if new == "VARCHAR" and any(part.is_text for part in self.parts):
            advice = "Mend the value, or name it with --null if it means that there is none."
            if is_number(old) and re.search(r'value "[-+]?\d+" in column', misfit):
                advice = f"If it is a number, give --type {shlex.quote(f'{column}={old}')}, and no --text."
        return DucksealError(
            f"{misfit}, which the table's {old} cannot hold, and no wider type keeps all old and new values as they "
            f"are. {advice} {retype}"
        )

    def refuse_zone_for_stored(self, column: str, old: str, new: str) -> None:
        """Readers are told that the stored times are in UTC."""
        wider = self.judge.common_type(old, new) or new
        if differ_in_zone([old, wider]) and (
            not can_gain_zone(old, wider) or self.judge.has_stored_dates_or_int96(column)
        ):
            raise DucksealError(
                f'The stored {old} values of "{column}" cannot be given a time zone. Convert the new ones to {old}. '
                + self.way_to_retype(column, new)
            )

    def appended_type(self, column: str, new: str, *, is_asked: bool) -> str:
        """The table's type if it holds the new values, and otherwise one that holds both."""
        old = without_hugeint(self.kept_types[column])
        if not is_asked and differ_in_zone([old, new]):
            self.refuse_zone_for_stored(column, old, new)
            raise DucksealError(
                f'Column "{column}" is {old} in the table and {new} in the source. If the times without a zone are '
                f"in UTC, give --type {column}={zoned_type([old, new])}."
            )
        self.converted.add(fold(column))
        misfit = self.first_misfit(column, old) if old != NULL_TYPE else None
        if new in (old, NULL_TYPE) or not (misfit or is_asked or old == NULL_TYPE):
            return old
        wider = self.judge.common_type(old, new)
        wider = wider and without_hugeint(wider)
        if old != NULL_TYPE and (
            wider is None
            or wider in (old, "VARCHAR", "BLOB")
            or (wider != new and self.first_misfit(column, wider))
            or self.judge.stored_misfit(column, wider) is not None
        ):
            raise self.refuse_misfit(column, old, new, misfit)
        self.refuse_zone_for_stored(column, old, wider or new)
        self.notes.append(f'Column "{column}" was widened from {old} to {wider}.')
        return wider or new

    def choose_types(self) -> None:
        found = ByName[dict[str, None]]()
        for types in self.parts.values():
            for column, kind in types.items():
                found[column] = (found.get(column) or {}) | {kind: None}
        asked = ByName((found.require(column, "--type"), kind) for column, kind in self.request.types.items())
        for column, kinds in found.items():
            kind = self.own_type(column, list(kinds), asked.get(column))
            if column in self.kept_types:
                kind = self.appended_type(column, kind, is_asked=column in asked)
            self.types[column] = kind
        if self.kept:
            if not any(column in found for column in self.kept_types):
                raise DucksealError(
                    "The source has none of the table's columns. Check its header, or name another --table."
                )
            if added := [column for column in found if column not in self.kept_types]:
                self.notes.append(f"These columns are new, and null in the earlier rows: {', '.join(added)}.")
            if missing := [column for column in self.kept_types if column not in found]:
                fate = "stay as they are, and are null in new rows" if self.request.merge_on else "are null in its rows"
                self.notes.append(f"The source lacks these columns, which {fate}: {', '.join(missing)}.")

    def spellings_of(self, column: str, stored: Spellings) -> Spellings | None:
        """None once anything but their looks says that the values are numbers: --type, or a source that has types."""
        parts = [part for part, types in self.parts.items() if part.rows and types.get(column) not in (None, NULL_TYPE)]
        if not all(column in part.spelled for part in parts) or fold(column) in map(fold, self.request.types):
            return None
        both = stored.union(*(part.spelled[column].spellings for part in parts))
        if self.kept and may_spell_twice(both):
            new = [part.spelled[column] for part in parts if part.fingerprint not in self.kept.sources]
            if new and stored and (number := self.judge.respelled(column, new, stored)):
                kind = self.types[column]
                raise DucksealError(
                    f'Column "{column}" has {number}, and another row may have had that number with more or fewer '
                    f"zeros at its end. As codes they would differ. For numbers, give --type "
                    f"{shlex.quote(f'{column}={kind}')} once. For codes, store all the original files in a new "
                    f"--table, with --text {shlex.quote(column)}."
                )
        return both

    def spellings(self) -> dict[str, Spellings]:
        before, found = self.kept.schema.spellings if self.kept else {}, {}
        for column, kind in self.types.items():
            stored = frozenset() if self.kept_types.get(column) in (None, NULL_TYPE) else before.get(column)
            if is_number(kind) and stored is not None and (both := self.spellings_of(column, stored)) is not None:
                found[column] = both
        return found

    def choose_folders(self) -> dict[str, str]:
        asked = list(dict.fromkeys(self.types.require(name, "--partition-by") for name in self.request.partition_by))
        if self.kept is None:
            names = asked or [self.types.spelling(name) for name in next(iter(self.parts)).constants]
            return {name: partitions.escaped(name) for name in names}
        if asked and set(asked) != set(self.kept.schema.partitions):
            raise DucksealError("The table is partitioned differently. Leave out --partition-by to keep its layout.")
        spellings = partitions.spellings(PurePosixPath(self.kept.files[0].path))
        return {self.types.spelling(name): spelled for name, spelled in spellings.items()}

    def step(self, part: Part, folders: dict[str, str], keys: dict[str, str]) -> Step:
        own = self.parts[part]
        types = {
            column: kind if fold(column) in self.converted or column in part.constants else own[column]
            for column, kind in self.types.items()
            if column in own and column not in folders
        }
        if not types:
            raise DucksealError(f"Every column of {part.name} would be a partition column. Partition on fewer.")
        by_pages = (
            part.pages is not None
            and all(column not in part.constants and own[column] == kind for column, kind in types.items())
            and all(column in part.constants or column not in own for column in folders)
        )
        return Step(part, types, by_pages, self.request.key, column_keys.for_file(keys, types))

    def plan(self, *, has_folders: bool) -> TablePlan:
        self.choose_types()
        folders, types = self.choose_folders() if has_folders else {}, dict(self.types.items())
        keys = key_decisions.decide(self.request, types, list(self.parts), self.existing, self.notes)
        refuse_keyed_partitions(keys, list(folders))
        steps = [self.step(part, folders, keys) for part in self.parts]

        in_files = {column: kind for column, kind in types.items() if column not in folders}
        is_union = any(step.types != in_files for step in steps)
        if self.kept:
            is_union |= self.kept.schema.union_by_name or any(self.kept_types.get(c) != k for c, k in in_files.items())
        declared = order.fitted(self.existing.order if self.existing else (), types, self.notes)
        order.refuse_keyed(declared, keys, "Give it the key with `duckseal rekey` first, which also changes the order.")
        schema = Schema(types, tuple(folders), is_union, self.spellings())
        return TablePlan(schema, keys, folders, steps, self.notes, declared)


def refuse_keyed_partitions(keys: dict[str, str], partition_columns: Sequence[str]) -> None:
    for column in partition_columns:
        if any(is_within(keyed, column) for keyed in keys):
            raise DucksealError(
                f'Column "{column}" has its own key, so it cannot be a partition column: the paths would reveal '
                "its values. Partition on another column with --partition-by, or leave it to the footer key."
            )


def make_plan(
    parts: Sequence[Part], request: Request, existing: Table | None, judge: Judge, *, has_folders: bool = True
) -> TablePlan:
    """`existing` is the table that is replaced or appended to. A single file has no folders for partitions."""
    return _Planner(parts, request, existing, judge).plan(has_folders=has_folders)

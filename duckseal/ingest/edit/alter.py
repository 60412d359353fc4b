"""`duckseal alter`: renames, converts and drops columns, and sets comments and the table's order.

All files are written again, since Spark and other readers go by the files' own columns.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field

from duckseal.base.errors import DucksealError
from duckseal.base.quoting import sql_name
from duckseal.dataset import changing, column_keys, order
from duckseal.dataset.change import Change
from duckseal.dataset.names import ByName, fold
from duckseal.dataset.options import Changed, ChangeOptions
from duckseal.dataset.schema import Schema, differ_in_zone
from duckseal.dataset.table import Event, Table
from duckseal.ingest import read_back
from duckseal.ingest.edit.rewriting import Rewriter, Rewritten
from duckseal.ingest.plan.judge import ValueJudge
from duckseal.ingest.plan.planner import Step, refuse_keyed_partitions
from duckseal.ingest.working_database import WorkingDatabase, open_working_database
from duckseal.keys.ring import KeyRing
from duckseal.storage.locations import Location

LONGEST_COMMENT = 4096


@dataclass(frozen=True)
class Alterations:
    """A column that is renamed may be called by either name in the rest."""

    rename: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    drop: tuple[str, ...] = ()
    # An empty one removes the comment.
    comments: Mapping[str, str] = field(default_factory=dict)
    table_comment: str | None = None
    # An empty one removes the order.
    order_by: tuple[str, ...] | None = None


def _checked_text(text: str, what: str, longest: int) -> str:
    if "\0" in text or len(text) > longest or text != text.encode(errors="replace").decode():
        raise DucksealError(f"{what} takes valid text of up to {longest:,} characters. Shorten or mend it.")
    return text


class _Plan:
    """Its fields go by the columns' old names."""

    def __init__(self, old: Table, asked: Alterations, db: WorkingDatabase) -> None:
        self._old, self._columns = old, ByName(old.schema.types.items())
        self.renamed: dict[str, str] = {}
        for name, new in asked.rename.items():
            self._rename(self._columns.require(name, "--rename"), _checked_text(new, "A column's name", 1024))
        self.dropped = {self._column(name, "--drop-column") for name in asked.drop}
        types = {self._column(name, "--type"): db.parse_type(kind) for name, kind in asked.types.items()}
        self.retyped = {name: kind for name, kind in types.items() if kind != old.schema.types[name]}
        self._comments = {
            self._column(name, "--comment"): _checked_text(text, "--comment", LONGEST_COMMENT)
            for name, text in asked.comments.items()
        }
        self._table_comment = old.comment if asked.table_comment is None else asked.table_comment
        _checked_text(self._table_comment, "--table-comment", LONGEST_COMMENT)
        for name in self.dropped & {*self.renamed, *types, *self._comments}:
            raise DucksealError(f'Column "{name}" is both dropped and changed. Choose one.')
        self.new_names = {name: self.renamed.get(name, name) for name in old.schema.types if name not in self.dropped}
        if self.new_names.keys() <= set(old.schema.partitions):
            raise DucksealError("The files would have no column left. To remove the table, use `duckseal drop`.")
        self._order_by = asked.order_by
        self.notes: list[str] = []

    def _rename(self, name: str, new: str) -> None:
        """No name passes from one column to another at once, since an owner's view would get the other's values."""
        if not new.strip():
            raise DucksealError(f'--rename gives "{name}" no new name. It takes OLD=NEW.')
        if name in self.renamed:
            raise DucksealError(f'Column "{name}" is given two new names. Keep one.')
        if (new in self._columns and fold(new) != fold(name)) or fold(new) in map(fold, self.renamed.values()):
            raise DucksealError(
                f'The table has a column "{new}". Choose another name, or rename or drop that one first.'
            )
        if new != name:
            self.renamed[name] = new

    def _column(self, name: str, option: str) -> str:
        by_new_name = ByName((new, old) for old, new in self.renamed.items())
        return by_new_name.get(name) or self._columns.require(name, option)

    @property
    def rewrites(self) -> bool:
        return bool(self.renamed or self.retyped or self.dropped)

    def _order(self, types: Mapping[str, str], keys: Mapping[str, str]) -> order.Order:
        """`types` and `keys` are the table's afterwards."""
        old = self._old
        if self._order_by is None:
            terms, advice = old.order, "Also give --order-by without that column, or --no-order."
        else:
            by_either_name = {name: self.retyped.get(name, kind) for name, kind in old.schema.types.items()} | {**types}
            terms, advice = order.parse(self._order_by, by_either_name), "Order by another column."
        terms = tuple(dict.fromkeys(order.renamed(terms, self.renamed)))
        for term in (term for term in terms if not term.fits(types.get(term.column))):
            what = f"of the type {types[term.column]}" if term.column in types else "that is dropped"
            raise DucksealError(f'The table cannot be ordered by "{term}" with a column {what}. {advice}')
        order.refuse_keyed(terms, keys)
        return terms

    def table(self) -> Table:
        """Still with the old files."""
        old, names = self._old, self.new_names
        types = {new: self.retyped.get(name, old.schema.types[name]) for name, new in names.items()}
        schema = Schema(
            types,
            tuple(names[name] for name in old.schema.partitions if name in names),
            old.schema.union_by_name,
            {names[name]: each for name, each in old.schema.spellings.items() if name in names.keys() - self.retyped},
        )
        keys = column_keys.renamed(old.column_keys, self.renamed, old.schema.types)
        keys = column_keys.following_fields(keys, types, self.notes)
        refuse_keyed_partitions(keys, schema.partitions)
        comments = {
            names[name]: text for name, text in (old.column_comments | self._comments).items() if text and name in names
        }
        return dataclasses.replace(
            old,
            schema=schema,
            column_keys=keys,
            comment=self._table_comment,
            column_comments=comments,
            order=self._order(types, keys),
        )


def _refuse_inexact(plan: _Plan, old: Table, db: WorkingDatabase) -> None:
    judge = ValueJudge(db, lambda: read_back.TRIAL)
    for name, kind in plan.retyped.items():
        if (value := judge.stored_misfit(name, kind)) is not None:
            raise DucksealError(
                f'Column "{name}" has the value {value}, which {kind} cannot hold exactly. Choose another type, or '
                "mend that row first with `duckseal encrypt --merge-on`."
            )
        if differ_in_zone([old.schema.types[name], kind]):
            plan.notes.append(f'The times of "{plan.new_names[name]}" that have no zone count as UTC.')


def _converting(step: Step, plan: _Plan, old: Table, table: Table) -> Step:
    """A file's own type may be narrower than the table's, whose values are the ones to convert."""
    through = {plan.new_names[name]: old.schema.types[name] for name in plan.retyped}
    types = {name: table.schema.types[name] if name in through else kind for name, kind in step.types.items()}
    keys = column_keys.for_file(table.column_keys, types)
    return dataclasses.replace(step, types=types, column_keys=keys, through=through)


def _rewrite(plan: _Plan, old: Table, table: Table, change: Change, db: WorkingDatabase, *, dry_run: bool) -> Rewritten:
    rewriter = Rewriter(old, change, db)
    _refuse_inexact(plan, old, db)
    parts = [rewriter.part(file, new_names=plan.new_names) for file in old.files]
    retyped = {plan.new_names[name] for name in plan.retyped}
    for name in (name for part in parts if retyped for name in part.inexact_columns() if name in retyped):
        raise DucksealError(f'SQL does not see "{name}" exactly, so its type cannot be changed. Leave out its --type.')
    if dry_run:
        return Rewritten([], {})
    steps = [_converting(rewriter.step(part, table), plan, old, table) for part in parts]
    values = {
        new: f"CAST({sql_name(name)} AS {plan.retyped[name]})" if name in plan.retyped else sql_name(name)
        for name, new in plan.new_names.items()
    }
    return rewriter.write(table, rewriter.plan(table, steps, plan.renamed), rewriter.checksum(values=values))


def alter(folder: Location, wanted: str, asked: Alterations, ring: KeyRing, options: ChangeOptions) -> Changed:
    if asked == Alterations():
        raise DucksealError(
            "Say what to alter: --rename, --type, --drop-column, --order-by, --no-order, --comment or --table-comment."
        )
    with (
        changing.changing(folder, ring, None, options.digest) as change,
        open_working_database(ring, change.staging) as db,
    ):
        name, old = change.catalog.require(wanted)
        plan = _Plan(old, asked, db)
        if (table := plan.table()) == old:
            return changing.unchanged(change, name)
        written, event = Rewritten([], {}), Event("comment" if table.order == old.order else "order", name)
        if plan.rewrites:
            written = _rewrite(plan, old, table, change, db, dry_run=options.dry_run)
            table, event = table.with_files(written.files), Event("alter", name, changed=old.rows)
        if plan.renamed or plan.dropped:
            plan.notes.append("If a view or query of the policy names an old column, `duckseal owner check` shows it.")
        if asked.order_by and table.order != old.order:
            plan.notes.append("The rows stay where they are until `duckseal compact` sorts them.")
        change.catalog.tables[name], change.renamed[name] = table, plan.renamed
        done = changing.conclude(
            change, event, options, written.arriving, files_replaced=len(old.files) * plan.rewrites
        )
    return dataclasses.replace(done, notes=plan.notes + done.notes)

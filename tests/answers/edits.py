"""Changes to a stored table that leave each row as it was, or that are undone."""

from random import Random

import duckseal
from duckseal.dataset import catalog
from duckseal.dataset.order import UNITS, OrderTerm
from duckseal.keys.ring import KeyRing
from tests.harness import options

EDITS = []


def _edit(function):
    EDITS.append(function)
    return function


class _Editor:
    def __init__(self, case, folder, original, keys):
        self.rng, self.case, self.name = Random(case.seed), case, case.table.name
        self.folder, self._original, self._keys = folder, original, keys

    def change(self, function, **keywords):
        return function(self.folder, self.name, keys=self._keys, **keywords)

    def stored(self):
        return catalog.load(self.folder, KeyRing(self._keys))[0].tables[self.name]

    def unkeyed(self):
        """An adopted table may have none, since pyarrow names a key for each column."""
        keys = self.stored().column_keys
        return [name for name in self.case.table.names if not OrderTerm(name).is_keyed(keys)]

    def some_rows(self):
        step = self.rng.choice([2, 7, 100])
        return self.rng.choice([f"id % {step} = {self.rng.randrange(2)}", f"id < {step}", f"id >= {step}"])

    def store(self, columns, where, **keywords):
        with duckseal.connect(self._keys, dataset=self.folder) as connection:
            rows = connection.sql(f"SELECT {', '.join(columns)} FROM {self.name} WHERE {where}")
            return duckseal.encrypt(rows, self.folder, table=self.name, keys=self._keys, **keywords)

    def count(self, where):
        with duckseal.connect(self._keys, dataset=self._original) as connection:
            return connection.execute(f"SELECT count(*) FROM {self.name} WHERE {where}").fetchone()[0]


@_edit
def delete_and_restore(editor):
    revision, where = editor.change(duckseal.history)[0].revision, editor.case.view_condition
    assert editor.change(duckseal.delete, where=where, allow_empty=True).removed == editor.count(where)
    restored = editor.change(duckseal.restore, revision=revision)
    assert (restored.added, restored.removed) == (editor.count(where), 0)


@_edit
def merge_some_columns(editor):
    names, where = editor.case.table.names, editor.some_rows()
    merged = editor.store(
        ["id", *editor.rng.sample(names[1:], editor.rng.choice([1, len(names) - 1]))], where, merge_on="id"
    )
    assert (merged.added, merged.changed) == (0, editor.count(where))


@_edit
def replace_some_rows(editor):
    where = editor.some_rows()
    assert editor.store(editor.case.table.names, where, replace_where=where).removed == editor.count(where)


@_edit
def rename_and_back(editor):
    names = {name: f"{name} ä.b" for name in editor.rng.sample(editor.case.table.names, 2)}
    editor.change(duckseal.alter, rename=names)
    editor.change(duckseal.alter, rename={new: old for old, new in names.items()})


@_edit
def compact(editor):
    editor.change(duckseal.compact)


@_edit
def sort(editor):
    if names := editor.unkeyed():
        editor.change(duckseal.compact, order_by=[editor.rng.choice(names)], file_size=20_000)


@_edit
def declare_an_order(editor):
    types = editor.stored().schema.types
    terms = [OrderTerm(name, unit) for name in editor.unkeyed() for unit in (None, editor.rng.choice(UNITS))]
    terms = [str(term) for term in terms if term.fits(types[term.column])]
    editor.change(duckseal.alter, order_by=editor.rng.sample(terms, min(2, len(terms))))
    editor.change(duckseal.compact, file_size=20_000)
    assert not terms or not editor.change(duckseal.compact, file_size=20_000).is_committed


def edit(case, folder, original, keys):
    """Returns the condition for the rows that stay."""
    editor = _Editor(case, folder, original, keys)
    try:
        for step in editor.rng.sample(EDITS, 4 if options.SEEDS else 1):
            step(editor)
        where = editor.some_rows()
        editor.change(duckseal.delete, where=where, allow_empty=True, erase=editor.rng.random() < 0.5)
    except Exception as error:
        error.add_note(f"Seed {case.seed}, written as {case.writer.name}, in table {case.table}")
        raise
    return f"NOT ({where})"

"""Random tables of nested columns with keys on their parts, and a model of what a role is to see of them."""

import itertools
import random
from dataclasses import dataclass, field, replace

import pyarrow as pa

import duckseal
from duckseal.dataset.column_keys import setting
from duckseal.ingest.adopt import adopt
from duckseal.keys.ring import KeyRing
from tests.harness.dataset_storage import at, located, on_disk
from tests.harness.pyarrow_files import arrow_write

_SINGLE = {
    "number": (pa.int64(), lambda rng: rng.randrange(1000)),
    "float": (pa.float64(), lambda rng: rng.randrange(1000) / 4),
    "text": (pa.string(), lambda rng: f"v{rng.randrange(1000)}"),
}
# Each name has a number of its own, so that it can be searched for.
_NAMES = ["f{}x", "f{}x", "F{}X", "f{}x.list", 'f{}x "(é]', "f{}x 'MAP("]
WRITERS = ("encrypt", "pyarrow", "copy")


@dataclass
class Part:
    kind: str
    name: str = ""
    parts: list["Part"] = field(default_factory=list)
    key: str | None = None
    # The number of the first file that has it.
    since: int = 0

    def walk(self):
        yield self
        for part in self.parts:
            yield from part.walk()

    def arrow_type(self):
        inner = [part.arrow_type() for part in self.parts]
        if self.kind == "struct":
            return pa.struct(zip((part.name for part in self.parts), inner, strict=True))
        return _SINGLE[self.kind][0] if not inner else pa.list_(*inner) if self.kind == "list" else pa.map_(*inner)

    def only(self, is_wanted):
        """None if no sound type is left."""
        parts = [kept for part in self.parts if (kept := part.only(is_wanted))]
        is_broken_map = self.kind == "map" and (len(parts) < 2 or parts[0] != self.parts[0])
        if not is_wanted(self) or is_broken_map or (self.parts and not parts):
            return None
        return replace(self, parts=parts)

    def draw(self, rng, may_be_null=True):
        if may_be_null and rng.random() < 0.2:
            return None
        if self.kind == "struct":
            return {part.name: part.draw(rng, may_be_null) for part in self.parts}
        if self.kind == "list":
            return [self.parts[0].draw(rng) for _ in range(rng.randrange(3))]
        if self.kind == "map":
            keys = (self.parts[0].draw(rng, may_be_null=False) for _ in range(rng.randrange(3)))
            return [(key, self.parts[1].draw(rng)) for key in {str(key): key for key in keys}.values()]
        return _SINGLE[self.kind][1](rng)

    def taken_from(self, value):
        """A value of a wider type, with only this type's fields."""
        if value is None or not self.parts:
            return value
        if self.kind == "struct":
            return {part.name: part.taken_from(value[part.name]) for part in self.parts}
        if self.kind == "list":
            return [self.parts[0].taken_from(each) for each in value]
        return [(key, self.parts[1].taken_from(each)) for key, each in value]

    def paths(self, path=(), key=None, element="element"):
        """Each leaf's path in a file, and the key that covers it."""
        if not self.parts:
            yield ".".join(path), self.key or key
        steps = {"list": [("list", element)], "map": [("key_value", "key"), ("key_value", "value")]}
        for step, part in zip(steps.get(self.kind, [(each.name,) for each in self.parts]), self.parts, strict=True):
            yield from part.paths((*path, *step), self.key or key, element)

    def keyed_fields(self, path=()):
        if self.key:
            yield ".".join(path), self.key
        for part in self.parts if self.kind == "struct" else ():
            yield from part.keyed_fields((*path, part.name))


class NestedTable:
    def __init__(self, seed):
        self.name, self.writer = f"t{seed}", WRITERS[seed % len(WRITERS)]
        self._rng, self._numbers = random.Random(seed), itertools.count()
        self._file_count = self._rng.choice([1, 2, 2])
        self._grows = self._file_count > 1 and self._rng.random() < 0.7
        self.root = Part("struct", parts=[Part("number", "id"), *self._members(4, 4, may_have_key=True)])
        ids = itertools.count()
        self.files = []
        for number in range(self._file_count):
            shape = self.root.only(lambda part, number=number: part.since <= number)
            rows = [{part.name: part.draw(self._rng) for part in shape.parts} | {"id": next(ids)} for _ in range(12)]
            self.files.append((shape, rows))

    def _members(self, count, depth, may_have_key):
        members = [self._part(depth - 1, may_have_key) for _ in range(count)]
        for member in members:
            member.name = self._rng.choice(_NAMES).format(next(self._numbers))
        if count > 1 and self._grows and self._rng.random() < 0.4:
            members[-1].since = 1
        return members

    def _part(self, depth, may_have_key, kinds=("struct", "struct", "struct", "list", "list", "map", "number")):
        rng = self._rng
        kind = rng.choice(kinds if depth > 0 else list(_SINGLE))
        if depth == 3 and self.writer == "encrypt":  # Or few of its fields could have a key.
            kind = "struct"
        key = (
            rng.choice(["pii", "finance"])
            if may_have_key and rng.random() < (0.35 if kind in _SINGLE else 0.1)
            else None
        )
        # `duckseal encrypt` gives no key to a part of a list or map.
        may_have_key = may_have_key and not key and (kind == "struct" or self.writer != "encrypt")
        if kind == "struct":
            return Part(kind, parts=self._members(rng.randint(1, 3), depth, may_have_key), key=key)
        parts = [self._part(depth - 1, may_have_key)] if kind in ("list", "map") else []
        if kind == "map":
            parts.insert(0, self._part(1, may_have_key, ("text", "text", "struct")))
            for part in parts[0].walk():
                part.since = 0
        return Part(kind, parts=parts, key=key)

    def seen_with(self, keys):
        """A struct or list of which a file has no field that the role may read is null in that file's rows."""
        rows = []
        for shape, stored in self.files:
            rows += map(shape.only(lambda part: part.key in (None, *keys)).taken_from, stored)
        return pa.Table.from_pylist(
            rows, pa.schema(self.root.only(lambda part: part.key in (None, *keys)).arrow_type())
        )

    def names_hidden_with(self, keys):
        seen = self.root.only(lambda part: part.key in (None, *keys))
        return {part.name for part in self.root.walk()} - {part.name for part in seen.walk()} - {""}

    def store(self, dataset, keys):
        for number, (shape, rows) in enumerate(self.files):
            table = pa.Table.from_pylist(rows, pa.schema(shape.arrow_type()))
            if self.writer == "encrypt":
                self._encrypt(table, shape, dataset, keys)
                continue
            with on_disk(dataset):
                path = dataset / self.name / f"{number}.parquet"
                if self.writer == "pyarrow":
                    self._write_with_pyarrow(table, shape, path, is_first=number == 0)
                else:
                    _copy(table, shape, path, keys)
        if self.writer != "encrypt":
            adopt(located(dataset), KeyRing(keys), table=self.name)

    def _encrypt(self, table, shape, dataset, keys):
        plain = [part.name for part in shape.parts if not part.key]
        options = {"column_keys": _by_key(shape.keyed_fields()), "no_column_keys": plain, "append": True}
        duckseal.encrypt(table, at(dataset), table=self.name, keys=keys, key="footer", **options)

    def _write_with_pyarrow(self, table, shape, path, is_first):
        """A later file names its lists' levels otherwise, and has their older keyed fields under the footer's key."""
        keys = dict(shape.paths(element="element" if is_first else "item"))
        if not is_first:
            keys |= {leaf: None for leaf, _ in self.files[0][0].paths(element="item") if ".list.item" in leaf}
        by_key = _by_key((leaf, key or "footer") for leaf, key in keys.items())
        arrow_write(table, path, by_key, use_compliant_nested_type=is_first, row_group_size=5)


def _by_key(paths):
    found = {}
    for path, key in paths:
        found.setdefault(key, []).append(path)
    return found


def _copy(table, shape, path, keys):
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckseal.connect(keys) as connection:
        write_keys = setting("footer", {leaf: key for leaf, key in shape.paths() if key})
        connection.execute("SET duckseal_write_keys = ?", [write_keys])
        connection.register("source", table)
        connection.execute(f"COPY source TO '{path}'")

"""The notation of the files in `productions`.

    gives("int4", "length(<string>)")
    gives("T", "$F(<T>)", T=NUMBERS, F="abs | sign")

A template is SQL with holes and variables. It is written without brackets round the holes, and with its keywords in
capitals: `precedence.py` reads it, and says where brackets are needed.

| Written | Is |
|---|---|
| `<int4>` | an expression of that type |
| `<int4?>` | the same, but a leaf may come without a type, so the template has to settle it |
| `<int4!>` | the same, but never a constant |
| `<small>` | one of an area's FAMILIES (templates) or TEXTS (strings) |
| `<.g>`, `<.obj_as_jsonb>` | that column of the table, and the type if it has several |
| `<t>` | the table, which needs an alias |
| `<=1>` | the template's first hole again |
| `<bool@b>` | its columns are of the alias `b`; also `@a`, `@ab`, `@none`, `@grouped` and `@windowed` |
| `$F`, `${F}` | one of the values of the variable F, the same throughout the template |
| `<T>`, `<T[]>` | a hole of the type that the variable T or U has |

The result is a type, "T", "U", "T[]" or a function of T and U. Three results are no SQL types: "query", "set" for a
function that returns rows of a key type, and "rough" for a float that may differ in its last places. Only a hole
that asks for "rough" gets one, which keeps it from functions that would magnify the difference.
"""

import functools
import itertools
import math
import re
from dataclasses import dataclass

from tests.dialect import precedence
from tests.dialect.sql_types import TYPE_OF_FAMILY

HOLE = re.compile(r"<(\.?[a-z]\w*(?:\[\])?|=\d)([?!]?)(?:@(\w+))?>")
# The weights of what people seldom write, and of what they write all the time.
RARE, OFTEN = 0.25, 3


def listed(text):
    """The items of a text that has " | " or a line's end between them."""
    return tuple(item.strip() for line in text.strip().splitlines() for item in line.split(" | "))


@dataclass(frozen=True)
class Tolerance:
    """For columns of floats only."""

    relative: float = 0
    absolute: float = 0


EXACTLY = Tolerance()
LAST_PLACES = Tolerance(1e-12)
# The terms of a sum may cancel, and leave only their rounding errors.
SUMMED = Tolerance(1e-9, 1e-7)
SUMMED_FLOAT4 = Tolerance(1e-5, 1e-3)


@dataclass(frozen=True)
class Hole:
    name: str
    mark: str = ""
    scope: str | None = None


@dataclass(frozen=True)
class Template:
    """`texts` has what is before, between and after the holes."""

    texts: tuple[str, ...]
    holes: tuple[Hole, ...]
    level: int
    places: tuple[precedence.Place, ...]


@functools.lru_cache(maxsize=20_000)
def parse(text):
    pieces = HOLE.split(text)
    texts = tuple(pieces[::4])
    holes = tuple(map(Hole, pieces[1::4], pieces[2::4], pieces[3::4]))
    return Template(texts, holes, *precedence.read(texts))


@dataclass(frozen=True, eq=False)
class Production:
    result: object
    text: str
    variables: dict[str, tuple[str, ...]]
    # "scalar", "aggregate" or "window".
    kind: str
    weight: float
    tolerance: Tolerance

    def typings(self):
        """Yields each choice of T and U, after the type that it gives."""
        names = [name for name in "TU" if name in self.variables]
        for types in itertools.product(*(self.variables[name] for name in names)):
            chosen = dict(zip(names, types, strict=True))
            if callable(self.result):
                result = self.result(*types)
            else:
                result = re.sub("^[TU]", lambda found, chosen=chosen: chosen[found[0]], self.result)
            yield TYPE_OF_FAMILY.get(result, result), chosen

    def spell(self, typing, random):
        """Returns the name under which its failures are gathered, and a template without variables."""
        chosen = {name: random.choice(values) for name, values in self.variables.items()} | typing
        name = re.sub(r"\$(F|OP)\b", lambda found: chosen[found[1]], self.text)
        text = re.sub(r"\$([A-Z]+)\b|\$\{([A-Z]+)\}", lambda found: chosen[found[1] or found[2]], self.text)
        return name, parse(re.sub(r"<([TU])(?=[\[?!@>])", lambda found: "<" + chosen[found[1]], text))


def gives(result, *texts, kind="scalar", weight=1, tolerance=EXACTLY, **variables):
    """One production for each template. One that stands for many functions is chosen more often."""
    variables = {name: listed(values) if isinstance(values, str) else values for name, values in variables.items()}
    productions = []
    for text in texts:
        forms = math.prod(len(values) for name, values in variables.items() if f"${name}" in text)
        productions.append(Production(result, text, variables, kind, weight * min(3, math.sqrt(forms)), tolerance))
    return productions


aggregate = functools.partial(gives, kind="aggregate")
window = functools.partial(gives, kind="window")
query = functools.partial(gives, "query")

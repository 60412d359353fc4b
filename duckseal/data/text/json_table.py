"""JSON files as parts of one table. Each is read twice: once to learn the shape and types, and once to convert."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from duckseal.data import arrow_sources
from duckseal.data.names import ByName
from duckseal.data.parts import ArrowPart, ArrowRows, Part
from duckseal.data.schema import is_number
from duckseal.data.sources import Input
from duckseal.data.text import decoding, json_records, readings
from duckseal.data.text.guess import Guess, Guesser
from duckseal.data.text.json_records import Number, as_json
from duckseal.data.text.survey import MARKS, Survey
from duckseal.errors import DucksealError

_MOST_FIELDS = 32_767
Place = Callable[[int], str]


class _Field:
    """All the values at one path of the records."""

    def __init__(self, path: str, guesser: Guesser, count: Iterator[int]) -> None:
        if next(count) > _MOST_FIELDS:
            raise DucksealError(
                f'The records have over 32,767 different keys, such as "{path}". Keep such an object whole with --text.'
            )
        self._path, self._guesser, self._count = path, guesser, count
        self._kinds: set[type] = set()
        # Keys that differ only in their case are one field, with several spellings.
        self.fields = ByName[tuple[_Field, dict[str, None]]]()
        self._element: _Field | None = None
        wanted = guesser.wanted(path) or ""
        self._is_text = wanted == "VARCHAR"
        decimal = guesser.options.decimal
        marks = (decimal,) if decimal else tuple(MARKS) if is_number(wanted) else ()
        self._surveys: dict[type, Survey] = {
            Number: Survey(path, {}, ("point",), guesser.bench, is_lenient=True),
            str: guesser.survey(path, readings.for_json(guesser.options.date_format), marks),
        }

    def add(self, values: list[Any], place: Place) -> None:
        self._kinds |= set(map(type, values)) - {type(None)}
        if len(self._kinds) != 1 or self._is_text:
            return
        (kind,) = self._kinds
        if kind is dict:
            spellings = dict.fromkeys(itertools.chain.from_iterable(filter(None, values)))
            for name in spellings:
                if name not in self.fields:
                    self.fields[name] = (
                        _Field(f"{self._path}.{name}" if self._path else name, self._guesser, self._count),
                        {},
                    )
                self.fields[name][1][name] = None
            for name in ByName((name, None) for name in spellings):
                self.fields[name][0].add(self._values_of(name, values, place), place)
        elif kind is list:
            self._element = self._element or _Field(f"{self._path}[]", self._guesser, self._count)
            ends = list(itertools.accumulate(len(value or ()) for value in values))
            items = list(itertools.chain.from_iterable(filter(None, values)))
            self._element.add(items, lambda item: place(next(row for row, end in enumerate(ends) if item < end)))
        elif kind is not bool and not self._surveys[kind].is_text:
            self._surveys[kind].add(pa.array(values, pa.string()), place, trims=False)

    def _values_of(self, name: str, objects: list[Any], place: Place = str) -> list[Any]:
        first, *others = self.fields[name][1]
        values = [each.get(first) if each else None for each in objects]
        for other in others:
            for row in (row for row, each in enumerate(objects) if each and each.get(other) is not None):
                if values[row] is not None:
                    raise DucksealError(
                        f'{place(row)}: the keys "{first}" and "{other}" would be one column. Rename one.'
                    )
                values[row] = objects[row][other]
        return values

    @functools.cached_property
    def _scalar(self) -> tuple[Guess, str] | None:
        """None for text."""
        survey = self._surveys[next(iter(self._kinds))]
        if Number in self._kinds:
            guess: Guess | None = (
                Guess("point", survey.extents["point"], signs=survey.signs) if survey.extents else Guess()
            )
        else:
            guess = self._guesser.guess(survey, None, prefers_point=True)
        kind = self._guesser.settle(self._path, [guess])
        return (guess, kind) if guess and kind else None

    def convert(self, values: list[Any]) -> Any:
        kind = next(iter(self._kinds)) if len(self._kinds) == 1 else None
        if self._is_text:
            return pa.array([v if v is None or isinstance(v, str) else as_json(v) for v in values], pa.string())
        if not self._kinds and not self._path.endswith("[]"):
            return pa.nulls(len(values))
        if kind is None or (kind is dict and not self.fields):
            return pa.array([None if value is None else as_json(value) for value in values], pa.json_())
        if kind is bool:
            return pa.array(values, pa.bool_())
        if kind is dict or self._element is not None:
            nulls = pa.array([value is None for value in values], pa.bool_())
            if self._element is None:
                return pa.StructArray.from_arrays(self.columns(values), list(self.fields), mask=nulls)
            offsets = pa.array([0, *itertools.accumulate(len(value or ()) for value in values)], pa.int32())
            items = self._element.convert(list(itertools.chain.from_iterable(filter(None, values))))
            return pa.ListArray.from_arrays(offsets, items, mask=nulls)
        cells = pa.array(values, pa.string())
        return self._guesser.convert(cells, *self._scalar) if self._scalar else cells

    def columns(self, objects: list[Any]) -> list[Any]:
        return [field.convert(self._values_of(name, objects)) for name, (field, _) in self.fields.items()]


@contextmanager
def _within_limits(name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise DucksealError(f"{name} is nested too deeply for a table. Flatten it.") from None
    except UnicodeEncodeError:
        raise DucksealError(
            f"{name} has half of a surrogate pair in a \\u escape, which is no character. Mend it."
        ) from None


def read(inputs: Sequence[Input], guesser: Guesser) -> list[Part]:
    options = guesser.options
    if options.separator or options.header is not None:
        guesser.notes.append("--separator and --header had no effect, since the source is JSON.")
    root, counts = _Field("", guesser, itertools.count()), []
    encodings = [decoding.encoding_of(file, options.encoding, guesser.notes) for file in inputs]
    for file, encoding in zip(inputs, encodings, strict=True):
        counts.append(0)
        with _within_limits(file.name):
            for objects, lines in json_records.blocks(file, encoding):
                root.add(objects, functools.partial(_place, file.name, lines))
                counts[-1] += len(objects)
    if not root.fields:
        raise DucksealError(f"{inputs[0].name} is empty. There is nothing to encrypt.")
    guesser.check_names(root.fields)
    names = [name or "column" for name in root.fields]

    def batches(file: Input, encoding: str) -> Iterator[Any]:
        with _within_limits(file.name):
            for objects, _ in json_records.blocks(file, encoding):
                yield pa.record_batch(root.columns(objects), names)

    with _within_limits(inputs[0].name):
        schema = pa.record_batch(root.columns([]), names).schema
    layout = {"store_schema": False}
    types = arrow_sources.types_of(inputs[0].name, schema, layout, guesser.bench)
    return [
        ArrowPart(
            file.name,
            types,
            count,
            ArrowRows(schema, functools.partial(batches, file, encoding), layout),
            guesser.bench,
        )
        for file, encoding, count in zip(inputs, encodings, counts, strict=True)
    ]


def _place(name: str, lines: list[int], row: int) -> str:
    return f"{name}, line {lines[row]}"

"""Streams the objects of a JSON file: one on each line, several in an array, or one after another.

Python's parser is used because DuckDB's and pyarrow's make a double of each number before anyone can see its digits.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.ingest.sources import limits
from duckseal.ingest.sources.inputs import Input
from duckseal.ingest.sources.text import decoding

_BLOCK_SIZE = 4 * MIB
# A word such as -Infinity, or an escape, is an error this far before the place where it is cut.
_LONGEST_TOKEN = 12
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff\x1a\x1e]*+")
_WITHOUT_BRACES = r'[^"{}]++|"(?:[^"\\]++|\\.)*+"'
# It passes over the innermost objects, which are most of them.
_NEXT_BRACE = re.compile(rf"(?:{_WITHOUT_BRACES}|\{{(?:{_WITHOUT_BRACES})*+\}})*+([{{}}])")
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])')


class Number(str):
    """As the file spells it."""

    __slots__ = ()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise KeyError(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=Number, parse_int=Number, parse_constant=Number)


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(name)}:{as_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def _is_closed(text: str, start: int) -> bool:
    depth, position, end = 1, start + 1, text.rfind("}") + 1
    while depth and (brace := _NEXT_BRACE.match(text, position, end)):
        depth, position = depth + (1 if brace[1] == "{" else -1), brace.end()
    return depth == 0


def blocks(file: Input, encoding: str) -> Iterator[tuple[list[dict[str, Any]], list[int]]]:
    """Objects, and the line that each starts on."""
    with decoding.opened(file, encoding) as stream:
        text, position, line, is_in_array, size = "", 0, 1, False, 0
        objects: list[dict[str, Any]] = []
        lines: list[int] = []

        def refuse(problem: str, at: int) -> DucksealError:
            return DucksealError(f"{file.name}, line {line + decoding.count_lines(text[position:at])}: {problem}")

        def read_more() -> bool:
            nonlocal text, position
            held = len(text) - position
            more = stream.read(max(_BLOCK_SIZE, min(held, limits.RECORD - held)))
            if not more:
                return False
            if not more.isascii():
                decoding.encoded(more, file.name, line + decoding.count_lines(text[position:]), encoding)
            # A line ending must not be cut in two.
            text, position = text[position:] + more + (stream.read(1) if more.endswith("\r") else ""), 0
            return True

        def read_to_end_of_record(start: int) -> bool:
            """Parsed, a record takes many times its size. So it is measured first."""
            offset = start - position
            if not read_more():
                return False
            while not _is_closed(text, offset):
                if len(text) - offset > limits.RECORD:
                    raise refuse("this record is larger than the limit of 256 MiB. Split it.", offset) from None
                if not read_more():
                    break
            return True

        while True:
            start = _BETWEEN_RECORDS.match(text, position).end()  # type: ignore[union-attr]
            if start == len(text):
                line, position = line + decoding.count_lines(text[position:]), start
                if read_more():
                    continue
                break
            end = start + 1
            if text[start] == "[]"[is_in_array]:
                is_in_array = not is_in_array
            elif text[start] != "{":
                raise refuse(
                    "this is not an object. A table in JSON is objects, one on each line or all in an array.", start
                )
            else:
                try:
                    record, end = _DECODER.raw_decode(text, start)
                except json.JSONDecodeError as error:
                    is_cut = error.msg.startswith("Unterminated") or len(text) - error.pos < _LONGEST_TOKEN
                    if is_cut and read_to_end_of_record(start):
                        continue
                    if (mended := _without_trailing_commas(text[position:])) != text[position:]:
                        text, position = mended, 0
                        continue
                    raise refuse(f"this is not valid JSON ({error.msg}). Mend or remove it.", error.pos) from None
                except KeyError as error:
                    raise refuse(f"an object has the key {error} twice. Remove one.", start) from None
                objects.append(record)
                lines.append(line + decoding.count_lines(text[position:start]))
            line += decoding.count_lines(text[position:end])
            size, position = size + end - position, end
            if size > _BLOCK_SIZE:
                yield objects, lines
                objects, lines, size = [], [], 0
        if is_in_array:
            raise refuse("the file ends inside its array. Export it again.", len(text))
        if objects:
            yield objects, lines


def _without_trailing_commas(text: str) -> str:
    return _TRAILING_COMMA.sub(lambda found: found[1] or "", text)

"""Finds the table in the first lines of a CSV file, as people save it: its separator, its header and its columns."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.dataset.names import fold
from duckseal.ingest.request import TextOptions
from duckseal.ingest.sources import limits
from duckseal.ingest.sources.text.header import holds_names, is_value

_SEPARATORS = "\t;|,\x01"
# For a file of one column.
_NO_SEPARATOR = "\x1f"
_SAMPLE_LINES = 500
_LONGEST_TITLE = 20
BLANKS = " \t\x1a\xa0"
_ADVICE = "Give the header's line with --header N, or --header 0 if there is none."


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    def filled(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if cell.strip()]


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    # All of its cells, and its line. Without a header, they are the names and 0.
    header: list[str]
    header_line: int
    # The lines before the first row of data.
    skipped_lines: int
    # Those of the header's positions that are columns, and their names.
    positions: list[int]
    names: list[str]


def sample(name: str, file: IO[str], options: TextOptions) -> list[str]:
    taken, size, before = list[str](), 0, options.header or 0
    while line := file.readline(limits.FIRST_LINE + 1):
        if len(line) > limits.FIRST_LINE:
            if len(taken) < max(before, 1):
                raise DucksealError(
                    f"{name}, line {len(taken) + 1}: the first row is longer than the limit of 16 MiB. Check that "
                    "this is a table, with a line for each row."
                )
            break
        taken.append(line)
        size += len(line)
        enough = MIB // 4 if len(taken) > before + 20 else limits.FIRST_LINE
        if len(taken) >= before + _SAMPLE_LINES or (len(taken) > before and size > enough):
            break
    return [taken[0].lstrip("\ufeff"), *taken[1:]] if taken else []


def _rows(lines: list[str], separator: str, options: TextOptions) -> Iterator[Row]:
    """Those that have any content."""
    quote = None if options.quoting == "off" else '"'
    reader, line = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=separator != " "), 1
    for cells in reader:
        if "".join(cells).strip(BLANKS):
            yield Row(line, reader.line_num, cells)
        line = reader.line_num + 1


def _detect_separator(lines: list[str], options: TextOptions) -> str:
    def consistency(separator: str) -> float:
        widths = [len(row.cells) for row in _rows(lines, separator, options)] if separator in candidates else []
        ((width, count),) = Counter(reversed(widths)).most_common(1) or [(0, 0)]
        return count / len(widths) if width > 1 else 0

    if header := options.header:
        lines = lines[header - 1 :]
    candidates = set(_SEPARATORS).intersection("".join(lines[:1] if header else lines))
    # On a tie the comma comes after the others, because it may be a decimal mark.
    best = max(_SEPARATORS, key=consistency)
    return best if consistency(best) else _NO_SEPARATOR if header and not candidates else ","


def _values(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row.cells) if is_value(cell)}


def _values_below(later: list[Row]) -> set[int]:
    return set.intersection(*map(_values, later[:5])) if later else set()


def _is_title(above: Row, header: Row, later: list[Row], header_text: str, separator: str) -> bool:
    """Whether the row just above a likely header cannot be the real one, over rows that have more cells."""
    if header.line > above.last_line + 1 or re.match(r"#|.*:$", above.cells[above.filled()[0]].strip()):
        return True
    if len(above.filled()) > 1:
        return len(above.filled()) < len(header.filled()) - 1 and bool(_values_below(later))
    if _values_below(later):
        return True
    is_prose = f"{separator} " in header_text or any(map(str.isdigit, "".join(header.cells)))
    return not is_prose and (len(above.cells) > 1 or " " in above.cells[0].strip())


def _look_like_a_table(above: list[Row]) -> bool:
    """Reports start with labelled facts, such as an account's number and balance. Those are few, and unlike rows."""
    pairs = [row for row in above if len(row.filled()) > 1 and not re.match(r"#|.*:$", row.cells[0].strip())]
    return (
        len(pairs) > _LONGEST_TITLE
        or sum(0 in _values(row) for row in pairs) >= 2
        or any(all(map(_values, pairs[start : start + 4])) for start in range(len(pairs) - 3))
    )


def _maybe_data(name: str, row: Row) -> DucksealError:
    return DucksealError(
        f"{name}, line {row.line}: this looks like data, not column names. Give --header 0 if there is no header, or "
        f"else its line, as in --header {row.line}."
    )


def _find_header(
    name: str, rows: list[Row], lines: list[str], separator: str, known: Collection[str], notes: list[str]
) -> Row:
    ((width, _),) = Counter(len(row.cells) for row in reversed(rows)).most_common(1)
    fullest = max(len(row.filled()) for row in rows if len(row.cells) == width)
    for position, row in enumerate(rows):
        count, later = len(row.filled()), rows[position + 1 :]
        has_index_column = count == fullest - 1 and not row.cells[0].strip() and len(row.cells) == width and count > 0
        if count < fullest and not has_index_column:
            if count > 2:
                raise DucksealError(f"{name}, line {row.line}: this is neither a title nor a whole header. {_ADVICE}")
            continue
        if position == 0 and not holds_names(row.cells, [other.cells for other in later], known):
            raise _maybe_data(name, row)
        if position > 0:
            above = rows[position - 1]
            if not _is_title(above, row, later, lines[row.line - 1], separator):
                top = next(earlier for earlier in rows if len(earlier.cells) == len(above.cells))
                raise DucksealError(
                    f"{name}: the header could be on line {top.line}, or on line {row.line} below a title. {_ADVICE}"
                )
            if _look_like_a_table(rows[:position]):
                raise DucksealError(
                    f"{name}, line {rows[0].line}: another table seems to start here, before the one on line "
                    f"{row.line}. Put each in a file of its own, or leave those lines out with --header {row.line}."
                )
            if not holds_names(row.cells, [other.cells for other in later], known):
                raise _maybe_data(name, row)
            notes.append(f"{name}: the header is on line {row.line}; the lines above it were left out.")
        return row
    raise DucksealError(f"{name} has no header. {_ADVICE}")


def _refuse_names_as_data(name: str, rows: list[Row], known: Collection[str]) -> None:
    for row in rows:
        names = {fold(" ".join(cell.split()).strip('\ufeff"')) for cell in row.cells}
        if 2 * sum(each in known for each in names) > len(row.cells):
            raise DucksealError(
                f"{name}, line {row.line}: this row has the names of the table's columns, and would be stored as data. "
                "Leave out --header 0, or remove that line."
            )


def find(name: str, lines: list[str], options: TextOptions, known: Collection[str], notes: list[str]) -> CsvLayout:
    """`known` are the folded names that the table or the options have."""
    csv.field_size_limit(1 << 30)
    hint = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None  # Excel's
    lines = ["\n", *lines[1:]] if hint else lines
    separator = options.separator or (hint[1] if hint else _detect_separator(lines, options))
    rows = list(_rows(lines, separator, options))
    if not rows:
        raise DucksealError(f"{name} is empty. There is nothing to encrypt.")
    limits.check_columns(name, len(next((row for row in rows if row.line >= (options.header or 0)), rows[0]).filled()))
    if options.header == 0:
        _refuse_names_as_data(name, rows, known)
        header = Row(0, rows[0].line - 1, [f"column{number}" for number in range(len(rows[0].cells))])
    elif options.header is None:
        header = _find_header(name, rows, lines, separator, known, notes)
    elif given := next((row for row in rows if row.line == options.header), None):
        header = given
    else:
        raise DucksealError(f"{name} has no row on line {options.header}. Correct --header.")

    used = {position for row in rows if row.line > header.line for position in row.filled()}.union(header.filled())
    positions = sorted(used.intersection(range(len(header.cells))))
    limits.check_columns(name, len(positions))
    names = [" ".join(header.cells[position].split()).strip("\ufeff") or f"column{position}" for position in positions]
    for repeated in (name for name, count in Counter(map(fold, names)).items() if count > 1):
        raise DucksealError(f'{name}, line {header.line}: two columns are named "{repeated}". Rename one.')
    return CsvLayout(separator, header.cells, header.line, header.last_line, positions, names)

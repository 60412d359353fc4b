"""Whether a row holds the names of columns, or is the first row of a file that has no header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from duckseal.dataset.names import fold

# A cell of the row in question, and those below it that have a value.
Column = tuple[str, list[str]]

# Numbers, amounts, dates, e-mail addresses, URLs and UUIDs: what no column is named.
_VALUE = re.compile(
    r"[-+]?[$€£]?[\d.,/:\- ]*\d(?:[eE][-+]?\d+|T\d\d:[\d:.+Z-]+| ?[%€])?|(?i:true|false)"
    r"|[^@\s]+@[\w-]+\.[\w.-]+|https?://\S+|[\da-fA-F]{8}-[\da-fA-F-]{27}"
)
_NO_VALUE = re.compile(
    r"(?i)|-+|\?+|#?n/?a|null|nil|none|nan|-?inf|\\n|unknown|pending|tb[acd]|not \w+"
    r"|no data|undefined|withheld|redacted"
)
# With fewer rows than this, a value that occurs once is nothing unusual.
_MANY_ROWS = 20
# A column with no more values than this is a choice among them, such as yes and no.
_FEW_CHOICES = 3
# In a table of nothing but words, only their meaning can tell names from data.
_WORDS_OF_NAMES = frozenset(
    """
    account action address age amount answer area author body brand capital category city class client code col color
    colour column comment company content count country county currency customer date day department dept desc
    description domain email employee event field file first firstname gender genre group host id industry item job key
    kind label lang language last lastname level link location login mail manager message model month name nickname note
    number org owner password path person phone place position price product province question reason region result
    role score secret segment sentence sex site size sku source ssn state status street subject summary surname tag
    target team term text time title topic town type unit url user username value vendor version who word year zip
    album artist cm cost drug freq frequency height kg km letter make mass mg patient player qty quantity species weight
    adresse beschreibung datum kunde land nachname ort stadt vorname nom pays prénom ville apellido ciudad nombre país
    cidade città cognome nome naam plaats imię miasto nazwa город имя название 住所 名前 名称 姓名 氏名 地址 이름
    """.split()  # noqa: SIM905 - a list would take a line for each
)
# These are also what a cell says of a person's job, or of how to reach them.
_WORDS_OF_VALUES = frozenset(
    """
    account action artist author capital client company customer email employee group host kunde land mail manager model
    owner patient person phone player secret target team text user vendor
    """.split()  # noqa: SIM905
)


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell.strip()) is not None


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", cell).lower())


def _is_known_name(cell: str) -> bool:
    """Such as `x`, `first_name`, `userId` or `Notes`."""
    words = _words(cell)
    is_familiar = any(word in _WORDS_OF_NAMES or word.removesuffix("s") in _WORDS_OF_NAMES for word in words)
    # "New York City" and "12 High Street" are no names.
    is_place = len(words) > 1 and cell.istitle() and words[-1] in ("city", "town", "street", "county", "state", "place")
    return (is_familiar and len(words) < 4 and not is_place) or re.fullmatch(r"[a-z]\d?|[A-Z]", cell) is not None


def _style(cell: str) -> str:
    if any(map(str.isdigit, cell)):
        return "with digits"
    return "capitals" if cell.isupper() else "capitalized" if cell[0].isupper() else "small letters"


def _stands_out(cell: str, below: Sequence[str]) -> bool:
    """Whether the column is so regular that this cell cannot be one more of it."""
    styles = set(map(_style, below))
    if len(styles) == 1 and _style(cell) not in {*styles, "with digits"}:
        return len(below) > 1 or styles == {"with digits"} or cell.islower()
    return False


def _is_a_choice(below: Sequence[str]) -> bool:
    counts = Counter(below)
    return len(below) >= _MANY_ROWS and len(counts) <= _FEW_CHOICES and min(counts.values()) > 1


def _is_like(cell: str, below: Sequence[str]) -> bool:
    def without_digits(text: str) -> str:
        return re.sub(r"\d+", "0", text)

    return without_digits(cell) in map(without_digits, below)


def _are_values(below: Sequence[str]) -> bool:
    return bool(below) and all(map(is_value, below[:5]))


def _is_odd_row(words: Sequence[str], others: Sequence[Column]) -> bool:
    """Whether the `words` above numbers or dates are remarks in a row of data. The row's other cells tell."""
    names = sum(map(_is_known_name, [*words, *(cell for cell, _ in others)]))
    others = [(cell, below) for cell, below in others if not re.fullmatch(r"(19|20)\d\d", cell)]
    texts = [(cell, below) for cell, below in others if not is_value(cell)]
    recurring = sum(cell in below for cell, below in texts) + sum("@" in c and is_value(c) for c, _ in others)
    if recurring >= len(words) + names:
        return True
    if names or not texts or len(others) <= len(words):
        return False
    # The names of a header are written alike, and the cells of a row like those below them.
    fit_their_columns = all(_style(cell) in map(_style, below) for cell, below in texts)
    return fit_their_columns and not {_style(cell) for cell, _ in others} <= set(map(_style, words))


def _has_known_names(cells: Sequence[str]) -> bool:
    known = list(filter(_is_known_name, cells))
    if any("_" in cell or _words(cell)[-1].removesuffix("s") not in _WORDS_OF_VALUES for cell in known):
        return True
    return bool(known) and (2 * len(known) > len(cells) or known[0] == cells[0])


def holds_names(row: Sequence[str], later: Sequence[Sequence[str]], known: Collection[str]) -> bool:
    """False also where nothing tells. `known` are the folded names that the table or the options have."""
    later = [other for other in later if other != row]
    over_values: list[str] = []
    columns: list[Column] = []
    for position, cell in enumerate(map(str.strip, row)):
        if fold(cell) in known and not is_value(cell):
            return True
        if not _NO_VALUE.fullmatch(cell):
            cells = (other[position].strip() for other in later if position < len(other))
            below = [text for text in cells if not _NO_VALUE.fullmatch(text)]
            if _are_values(below) and not is_value(cell):
                if _is_known_name(cell) and position == 0:  # As in most files.
                    return True
                over_values.append(cell)
            else:
                columns.append((cell, below))
    if over_values:
        return not _is_odd_row(over_values, columns)
    # Years can name the columns of words, but a value over values is one of them.
    if any(_is_like(cell, below) or (is_value(cell) and all(map(is_value, below[:5]))) for cell, below in columns):
        return False
    is_written_alike = len({_style(cell) for cell, _ in columns} - {"with digits"}) <= 1
    return (
        _has_known_names([cell for cell, _ in columns])
        or sum(_stands_out(cell, below) for cell, below in columns) > (0 if is_written_alike else len(columns) / 2)
        or (len(columns) > 1 and all(_is_a_choice(below) for _, below in columns))
    )

"""Where PostgreSQL's grammar needs brackets, after the table of precedence in its manual."""

import re
from dataclasses import dataclass

FREE, OR, AND, NOT, IS, COMPARISON, LIKE, OTHER, SUM, PRODUCT, POWER, ZONE, COLLATE, SIGN, CAST, ATOM, NAME = range(17)
LEVELS = {
    **{"OR": OR, "OVERLAPS": OR, "AND": AND, "NOT": NOT, "^": POWER, "COLLATE": COLLATE, "::": CAST, "[": NAME},
    **dict.fromkeys(["IS", "ISNULL", "NOTNULL"], IS),
    **dict.fromkeys(["=", "<>", "!=", "<", "<=", ">", ">="], COMPARISON),
    **dict.fromkeys(["BETWEEN", "SYMMETRIC", "IN", "LIKE", "ILIKE", "SIMILAR", "TO", "ESCAPE"], LIKE),
    **dict.fromkeys("+-", SUM),
    **dict.fromkeys("*/%", PRODUCT),
    **dict.fromkeys(["AT", "ZONE"], ZONE),
}
HOLE = "\0"
OPERATOR = r"[-+*/<>=~!@#%^&|?]+"
TOKEN = re.compile(rf"'[^']*'|\"[^\"]*\"|[\w.]+|::|{OPERATOR}|\S")
BEFORE_AN_OPERAND = {"", "(", "[", ",", "SELECT", "WHERE", "HAVING", "ON", "WHEN", "THEN", "ELSE", "BY"}


@dataclass(frozen=True)
class Place:
    """The levels of the operators on each side of a hole."""

    left: int
    right: int
    # The grammar takes fewer forms between BETWEEN and its AND.
    is_lower_bound: bool

    def needs_brackets(self, level, sql):
        if self.is_lower_bound and (" AT TIME ZONE " in sql or " COLLATE " in sql):
            return True
        does_not_chain = self.right in (IS, COMPARISON, LIKE)
        return level <= self.left or level < self.right or (level == self.right and does_not_chain)


def _levels(tokens):
    levels, is_in_between = [], False
    for before, token in zip(["", *tokens], tokens, strict=False):
        level = LEVELS.get(token, OTHER if re.fullmatch(OPERATOR, token) else FREE)
        starts_operand = before in BEFORE_AN_OPERAND or levels[-1] != FREE
        if level == SUM and starts_operand:
            level = SIGN
        elif (before, token) in (("IS", "NOT"), ("DISTINCT", "FROM")):
            level = IS
        elif token == "NOT" and not starts_operand:
            level = LIKE
        elif token == "AND" and is_in_between:
            level, is_in_between = LIKE, False
        is_in_between |= token == "BETWEEN"
        levels.append(level)
    return levels


def read(texts):
    """Returns the level of a template's loosest operator, and the place of each hole between the texts."""
    tokens = ["", *TOKEN.findall(HOLE.join(texts)), ""]
    levels = _levels(tokens)
    loosest, depth, places = ATOM, 0, []
    for index, token in enumerate(tokens):
        depth += (token in ("(", "[", "CASE")) - (token in (")", "]", "END"))
        if depth == 0 and levels[index] != FREE:
            loosest = min(loosest, levels[index])
        if token == HOLE:
            before = tokens[index - 1]
            left = FREE if before == "[" else levels[index - 1]
            places.append(Place(left, levels[index + 1], before in ("BETWEEN", "SYMMETRIC")))
    return loosest, tuple(places)

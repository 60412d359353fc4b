"""Random regular expressions, and texts of the few characters that they name."""


def _each(words):
    return words.split()


CHARACTERS = "aaaaabbbbcAB1 -\néÉ"
_SETS = (*"aaaaabbbbc.", *_each(r". A é [ab] [^a] [a-c] [^\w] [[:upper:]] [\d-] \w \W \s \S \d \n - \u0061"), " ")
_ANCHORS = _each(r"^ $ ^ $ \y \Y \m \M \A \Z")
_QUANTIFIERS = _each("* * * + + + ? ? *? *? +? ?? {2} {0} {1,2} {0,2} {2,} {1,1} {1,3}? {0,2}? {2}?")
# Put together at random, these are mostly mistakes.
_SCRAPS = (
    *_each(r"a b c A é 1 0 2 7 - - , . ^ $ | * + ? ( ) ( ) [ ] [ ] [^ { } {1 \ \ # (?: (?# (?= (?<! (?i) (?x) (?n)"),
    *_each(r"[:alpha:] [: :] [.a.] [=b=] [[:<:]] \d \W \b \B \e \x61 \141 \1 \c \y \p \é ***= ***: (?q)"),
    *(" ", "\n"),
)


class _Writer:
    def __init__(self, random):
        self.random = random
        self.opened, self.closed = 0, []

    def choice(self, depth, captures):
        branches = self.random.choices([1, 2, 3], [14, 4, 1])[0]
        return "|".join(self._sequence(depth, captures) for _ in range(branches))

    def _sequence(self, depth, captures):
        pieces = self.random.choices(range(5), [1, 10, 10, 6, 2])[0]
        return "".join(self._piece(depth, captures) for _ in range(pieces))

    def _piece(self, depth, captures):
        kind = self.random.random()
        if kind < 0.06:
            return self.random.choice(_ANCHORS)
        if kind < 0.09 and depth:
            return self.random.choice(["(?=", "(?!", "(?<=", "(?<!"]) + self.choice(0, False) + ")"
        return self._atom(depth, captures) + (self.random.choice(_QUANTIFIERS) if self.random.random() < 0.5 else "")

    def _atom(self, depth, captures):
        kind = self.random.random()
        if kind < 0.08 and captures and self.closed:
            return f"\\{self.random.choice(self.closed)}"
        if kind < 0.55 or not depth:
            return self.random.choice(_SETS)
        if kind < 0.65:
            return f"(?:{self.choice(depth - 1, captures)})"
        number = self.opened = self.opened + 1
        inside = self.choice(depth - 1, captures)
        self.closed.append(number)
        return f"({inside})"


def expression(random):
    """It is valid."""
    return _Writer(random).choice(random.choice([1, 1, 2, 2, 3]), True)


def scraps(random):
    return "".join(random.choices(_SCRAPS, k=random.randint(1, 7)))


def similar(random):
    """A pattern of SIMILAR TO whose escape is #."""
    parts = _each('a a b b % % % _ _ (a|b) (ab)* [a-c] [^]a] [%_] [[:alpha:]%] a+ b? | . ^ $ \\ #d #% ## #" #" c{1,2}')
    return "".join(random.choices(parts, k=random.randint(0, 5)))


def like(random):
    return "".join(random.choices("aabbAé%%%__\\#", k=random.randint(0, 5))) + random.choice(["a", "%", "%", "_"])


def text(random):
    return "".join(random.choices(random.choice(["ab", "aab", CHARACTERS, CHARACTERS]), k=random.randint(0, 9)))

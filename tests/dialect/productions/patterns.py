"""LIKE, SIMILAR TO and regular expressions."""

from tests.dialect.grammar import OFTEN, RARE, gives, listed

FAMILIES = {"regex": listed("<expression> | <expression> | <expression> | <expression> | <oddity> | <.pattern>")}
TEXTS = {
    "like": ("", *listed(r"% | a% | %c | %b% | _ | a_c | a\_c | %\% | ___ | %o%o% | A% | é% | M_ller% | %\\% | abc")),
    "similar": listed(r"""%(b|d)% | a% | [a-c]+ | (abc)* | _{3} | %[0-9]{2}% | a.c | a|b | %\d% | [A-Z]% | ab?c
        (h|H)ello% | a\_c | %[^a-z]%"""),
    "expression": listed(r"""a | ^a | c$ | ^abc$ | b+ | [a-c]+ | [^a-z] | \d+ | \D | \w+ | \W | \s+ | \S+ | .
        a.c | l{2} | (a)(b) | (\w+) (\w+)
        ([a-z])(\d+) | ^(.)(.*)$ | a|b | (a|b)+ | [[:alpha:]]+ | [[:upper:]] | [[:space:]] | ü
        [0-9]{2,} | ^\s+|\s+$ | @(.*)$ | \. | , | [aeiou] | [A-Z][a-z]+ | ^-?\d+(\.\d+)?$ | (?:ab)+ | [^\w\s] | é"""),
    "oddity": listed(r"""a* | x* | ^ | $ | a|ab|abc | (a)|(b) | (x)?a | .*? | a.*?c | (a+?)(b*) | \mw | o\M | \yb | \b
        (.)\1 | a(?=b) | a(?!b) | (?i)abc | \Aa | c\Z | [[:punct:]] | [[:alnum:]_]+ | e.b | ^b | \u00fc | [\d.]+"""),
    "replacement": ("", " ", *listed(r"# | X | [\&] | \1 | \2\1 | <\1> | \\ | $1 | é")),
    "flags": listed("g | g | g | i | gi | n | c"),
    "flag": listed("i | i | c | n"),
}

PRODUCTIONS = [
    *gives("bool", "<string> $OP <like>", OP="LIKE | NOT LIKE | ILIKE | NOT ILIKE", weight=OFTEN),
    *gives("bool", "<string> $OP <like>", OP="~~ | !~~ | ~~* | !~~*", weight=RARE),
    *gives("bool", "<string> $OP '%' || <piece> || '%'", "<string> $OP <text> || '%'", OP="LIKE | ILIKE"),
    *gives("bool", "<string> $OP $P", OP="LIKE | ILIKE", P=r"'a#_c' ESCAPE '#' | '%!%' ESCAPE '!' | '%\%' ESCAPE ''"),
    *gives("bool", "<string> $OP (ARRAY[<like>, <like>])", OP="LIKE ANY | ILIKE ANY | NOT LIKE ALL", weight=RARE * 2),
    *gives("bool", "<string> $OP <similar>", OP="SIMILAR TO | NOT SIMILAR TO"),
    *gives("text", "substring(<string> SIMILAR $P ESCAPE '#')", P="""'%#"b_#"%' | '#"[a-z]+#"%'""", weight=RARE / 2),
    *gives("bool", "<string> $OP <regex>", OP="~ | ~* | !~ | !~*", weight=OFTEN),
    *gives("bool", "regexp_like(<string>, <regex>)", "regexp_like(<string>, <regex>, <flag>)", weight=RARE * 2),
    *gives("text", "substring(<string> FROM <regex>)", "(regexp_match(<string>, <regex>))[<positive>]", weight=2),
    *gives("text", "substring(<string>, <regex>)", "regexp_substr(<string>, <regex>)", weight=RARE * 2),
    *gives("text", "regexp_replace(<string>, <regex>, <replacement>)", weight=2),
    *gives("text", "regexp_replace(<string>, <regex>, <replacement>, <flags>)", weight=OFTEN * 2),
    *gives("text", "regexp_replace(<string>, <regex>, <replacement>, <positive>, <natural>)", weight=RARE),
    *gives("text", "regexp_substr(<string>, <regex>, <positive>, <positive>)", weight=RARE),
    *gives(
        "int4",
        "$F(<string>, <regex>)",
        "$F(<string>, <regex>, <positive>)",
        F="regexp_count | regexp_instr",
        weight=RARE,
    ),
    *gives("text[]", "$F(<string>, <regex>)", F="regexp_match | regexp_split_to_array", weight=2),
    *gives("text[]", "$F(<string>, <regex>, <flag>)", F="regexp_match | regexp_split_to_array", weight=RARE * 2),
    *gives("set", "regexp_matches(<string>, <regex>)", "regexp_matches(<string>, <regex>, <flags>)"),
    *gives("set", "regexp_split_to_table(<string>, <regex>)"),
]

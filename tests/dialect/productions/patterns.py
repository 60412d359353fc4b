"""LIKE, SIMILAR TO and regular expressions."""

from random import Random

from tests.dialect import regexes
from tests.dialect.grammar import OFTEN, RARE, gives, listed


def _some(make, count):
    return tuple(make(Random(seed)) for seed in range(count))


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
    "rare_flag": ("", *listed("i | m | p | w | s | x | q | ic | xt | in")),
    "random_regex": _some(regexes.expression, 1000),
    "random_similar": _some(regexes.similar, 300),
    "random_like": _some(regexes.like, 300),
    "few_letters": _some(regexes.text, 300),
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
    # This is no "set", since it cannot stand in FROM.
    *gives(
        "query",
        "SELECT id, (regexp_matches(<string>, <regex>, <flags>))[<positive>] AS v FROM <t> a ORDER BY 1, 2",
        weight=RARE * 2,
    ),
    *gives("set", "regexp_split_to_table(<string>, <regex>)"),
    *gives("set", "regexp_split_to_table(<string>, <regex>, <flag>)", weight=RARE),
    *gives("bool", "<bytea> $OP <bytea>", OP="LIKE | NOT LIKE | !~~", weight=RARE / 2),
    *gives("bool", "<bytea> LIKE $P", P=r"'%a%' | '_' | '\x25005f' | '\xc35f' | 'a#%' ESCAPE '#'::bytea", weight=RARE),
    *gives("bool", "<string> $OP (ARRAY[<regex>, <regex>])", OP="~ ANY | ~* ANY | !~ ALL", weight=RARE),
    *gives("bool", "<string> $OP (SELECT b.pattern FROM edges b)", OP="LIKE ANY | ~ ANY | !~* ALL", weight=RARE / 2),
    *gives("text", "substring(<string> FROM <random_similar> FOR '#')", weight=RARE),
    *gives("text", "similar_to_escape(<similar>)", "like_escape(<random_like>, '#')", weight=RARE / 4),
    *gives(
        "text",
        "regexp_replace(<string>, <regex>, <replacement>, <positive>)",
        "regexp_replace(<string>, <regex>, <replacement>, <positive>, <natural>, <flags>)",
        "regexp_substr(<string>, <regex>, <positive>)",
        "regexp_substr(<string>, <regex>, <positive>, <positive>, <rare_flag>)",
        "regexp_substr(<string>, <regex>, 1, 1, <flag>, <natural>)",
        weight=RARE,
    ),
    *gives(
        "int4",
        "regexp_count(<string>, <regex>, <positive>, <rare_flag>)",
        "regexp_instr(<string>, <regex>, <positive>, <positive>)",
        "regexp_instr(<string>, <regex>, 1, <positive>, $E)",
        "regexp_instr(<string>, <regex>, <positive>, 1, $E, <rare_flag>)",
        "regexp_instr(<string>, <regex>, 1, 1, $E, <flag>, <natural>)",
        E="0 | 1",
        weight=RARE / 2,
    ),
    *gives("bool", "<few_letters> $OP <random_regex>", OP="~ | ~*"),
    *gives("bool", "<few_letters> $OP <random_like>", OP="LIKE | ILIKE", weight=RARE * 2),
    *gives("bool", "<few_letters> SIMILAR TO <random_similar> ESCAPE '#'", weight=RARE * 2),
    *gives("text", r"regexp_replace(<few_letters>, <random_regex>, '[\&,\1,\2]', <flags>)"),
    *gives("text[]", "regexp_match(<few_letters>, <random_regex>, <rare_flag>)"),
]

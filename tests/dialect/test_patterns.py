"""LIKE, SIMILAR TO and regular expressions."""

from random import Random

import pytest

from tests.dialect import regexes
from tests.dialect.cases import Statement
from tests.dialect.judge import Outcome


def _quoted(text):
    return "'" + text.replace("'", "''") + "'"


@pytest.mark.parametrize(
    "expression",
    [
        r"word LIKE '%\_%', word LIKE '%\\%', word NOT LIKE '_b%', word !~~* 'É%', word LIKE note || '%'",
        r"word LIKE '%é%' ESCAPE 'é', word LIKE '%\%' ESCAPE '', word ILIKE 'aA_C' ESCAPE 'A', k LIKE k ESCAPE NULL",
        "digits || 'k' ILIKE '%\u212a'",
        r"bytes LIKE '\x25005f', bytes LIKE '__', bytes NOT LIKE '%\\\\%', bytes LIKE 'a#b_' ESCAPE '#'::bytea",
        "word ~ 'b', word ~ '^a', word ~ 'c$', word ~ '^abc$', word ~ '', word ~ '^', word ~ 'a_c', word !~ '0%'",
        r"""word COLLATE "C" LIKE 'é%', word COLLATE "C" ~ '^é', digits COLLATE "C" ~ '^\w'""",
        "word LIKE ANY (SELECT left(k, 1) || '%' FROM edges), word !~ ALL (SELECT pattern FROM edges WHERE id < 0)",
        r"word::char(5) LIKE 'a', word::char(5) ~ ' $', word::char(5) SIMILAR TO '_{5}', regexp_count(k::char(8), ' ')",
        r"word ~ 'e.b', word ~ '(?n)^b', word ~ '\yw', word ~ '\bw', word ~* 'école', word ~ pattern",
        r"regexp_replace(word, '\W', '', 'g'), regexp_replace(word, '(\w)(\w)', '\2\1\0\\\&\', 'g')",
        "regexp_replace(word, 'x*', '-', 'g'), regexp_replace(word, '.', '-', 2, 3), regexp_replace(word, '$', '!', 4)",
        r"regexp_replace(word, '(.)\1+', '\1', 'g'), regexp_replace(word, '(?<=\d)(?=(\d\d)+\M)', ',', 'g')",
        r"substring(word FROM 'a|ab|abc'), substring(word FROM '(x)?a'), substring(word, '.*?(\d+)')",
        r"regexp_match(word, '(.*?)(\d+)(.*)'), regexp_match(word, '(a*)+'), regexp_match(word, '(a|ab)(c|bc)?')",
        r"regexp_split_to_array(word, ''), regexp_split_to_array(word, '\s*'), regexp_split_to_array(word, ',')",
        r"regexp_count(word, '', 2), regexp_instr(word, '(l+)(.)', 1, 1, 1, 'i', 2), regexp_substr(word, '\w+', 3, 2)",
        "regexp_like(word, 'A B # C', 'xi'), regexp_like(word, '.', 'q'), regexp_like(word, 'a', NULL)",
        r"word SIMILAR TO '%(b|d)%', word SIMILAR TO 'a.c', word NOT SIMILAR TO '[[:alpha:]_]+', word SIMILAR TO '%\%'",
        """substring(word SIMILAR '%#"[a-c]+#"%' ESCAPE '#'), substring(word FROM 'a%' FOR '#')""",
    ],
)
def test_values(agree, expression):
    agree(f"SELECT id, {expression} FROM edges ORDER BY id")


@pytest.mark.parametrize(
    "sql",
    [
        r"SELECT regexp_matches('a1 b22 c', '([a-z])(\d+)?', 'g')",
        "SELECT id, regexp_matches(word, 'b.') FROM edges ORDER BY id",
        r"SELECT regexp_split_to_table(' one two  three', '\s+')",
        r"SELECT (regexp_matches('a1 b22', '([a-z])(\d+)', 'g'))[2]",
        r"SELECT array_to_string(regexp_matches('a1 b22', '([a-z])(\d+)', 'g'), '-')",
        r"SELECT unnest(regexp_matches('a1 b22', '([a-z])(\d+)', 'g'))",
        "SELECT md5(regexp_split_to_table('a,b', ','))",
        r"SELECT id, m[1] FROM edges, regexp_matches(word, '(\w)\d', 'g') AS m ORDER BY 1, 2",
        "SELECT * FROM regexp_split_to_table('a,b', ',') WITH ORDINALITY",
        "SELECT 'ab' LIKE 'a\\'",
        "SELECT 'a' LIKE 'a' ESCAPE 'ab'",
        "SELECT 'a' ~ '('",
        r"SELECT 'a' ~ '\pL'",
        "SELECT regexp_match('a', 'a', 'g')",
        "SELECT regexp_replace('a', 'a', 'b', 'z')",
        "SELECT regexp_instr('a', 'a', 0)",
        """SELECT 'a' SIMILAR TO '#"#"#"' ESCAPE '#'""",
        # A matcher that backtracks, or scans the rest for each round, would not finish these.
        "SELECT repeat('a', 100000) ~ '^(a|aa)+b', regexp_count(repeat('ab ', 100000), '\\w+')",
        r"SELECT regexp_match(repeat('ab,', 100000) || 'c,', '^(.*?,)*$')",
        # This has more sets of states than are kept.
        "SELECT regexp_count(string_agg(md5(n::text), '' ORDER BY n), '.{20}[0-7].{20}[0-7]') "
        "FROM generate_series(1, 2000) AS numbers(n)",
    ],
)
def test_statements(agree, sql):
    agree(sql)


@pytest.mark.parametrize(
    ("condition", "state", "words"),
    [
        ("regexp_matches(word, 'a')", "42804", "text ~ pattern"),
        ("id > 1 AND NOT (regexp_matches(word, 'a'))", "42804", "text ~ pattern"),
        (r"""word COLLATE "C" ~ '^\w+$'""", "0A000", "Drop the COLLATE"),
        ("""word ILIKE 'é%' COLLATE "C" """, "0A000", "Drop the COLLATE"),
        ("word ~ '(?b)a'", "0A000", "usual syntax"),
        ("word ~ '[[.space.]]'", "0A000", "the character itself"),
        (r"word ~ '(.)(-\1){2}'", "0A000", "Write them out"),
        (r"word ~ '(x?)\1$|(.)\2'", "0A000", "need a character"),
        ("word ~ repeat('a.', 25001)", "54000", "50,000 bytes"),
        ("word ~ repeat('(', 101)", "54000", "100 levels"),
        ("word ~ repeat('(?=a)', 17)", "54000", "16 lookaheads"),
        ("word ~ '(((){255}){255}){255}'", "54000", "100,000 parts"),
    ],
)
def test_refusals(refuses, condition, state, words):
    refuses(f"SELECT id FROM edges WHERE {condition}", state, words)


@pytest.mark.parametrize("condition", ["word LIKE 'ab%'", "word LIKE 'ab' || '%' ESCAPE '/'", "word ~ '^ab'"])
def test_a_prefix_becomes_a_range_that_skips_rows(both, condition):
    assert "word < 'ac'" in str(both.ours.ask(Statement(f"EXPLAIN SELECT id FROM edges WHERE {condition}")).rows)


def test_not_like_is_the_operator_of_which_the_optimizer_expects_most_rows(both):
    plan = both.ours.ask(Statement("EXPLAIN SELECT id FROM edges WHERE word NOT LIKE '%a%b%'")).rows
    assert "!~~" in str(plan)


def test_duckdbs_own_functions_keep_their_meaning(both):
    sql = r"SELECT regexp_extract('abc', 'a|ab'), regexp_extract_all('é1', '\pL'), regexp_full_match('ab', 'a')"
    answer = both.ours.ask(Statement(sql + ", 'ab' GLOB 'a*', like_escape('a%', 'a#%', '#')"))
    assert answer.rows == (("a", "{é}", "f", "t", "t"),)


@pytest.mark.parametrize(
    ("make", "columns"),
    [
        (regexes.expression, r"t ~* {0}, regexp_match(t, {0}, 'n'), regexp_replace(t, {0}, '<\&|\1|\2|\3>', 'g')"),
        (regexes.scraps, "regexp_split_to_array(t, {0})"),
        (regexes.similar, "substring(t SIMILAR {0} ESCAPE '#')"),
    ],
    ids=["valid", "mistakes", "similar"],
)
def test_random_patterns(both, make, columns):
    answers = 0
    for seed in range(150):
        random = Random(seed)
        rows = ", ".join(f"({_quoted(regexes.text(random))})" for _ in range(12))
        sql = f"SELECT t, {columns.format(_quoted(make(random)))} FROM (VALUES {rows}) AS texts(t) ORDER BY t"
        verdict = both.compare(Statement(sql))
        is_refused = verdict.outcome == Outcome.ERROR and verdict.ours.state == "0A000"
        assert verdict.outcome in (Outcome.SAME, Outcome.BOTH_FAIL) or is_refused, f"{sql}\n{verdict}"
        answers += verdict.outcome == Outcome.SAME
    assert answers > 30

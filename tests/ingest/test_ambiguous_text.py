"""Text that could be misread gives the right values, or a refusal that names the option which does."""

import datetime
import math
from pathlib import Path

import pytest

from duckseal.base.errors import DucksealError
from duckseal.ingest.sources.text import json_records
from tests.harness.commands import ok
from tests.harness.datasets import WITH_KEY, rows, store, types

pytestmark = pytest.mark.usefixtures("keys")
MARCH = [datetime.date(2024, 3, day) for day in (1, 2, 25)]


def stored(content, **options):
    """`content` is that of one file, or a list with those of a folder's."""
    Path("in").mkdir(exist_ok=True)
    for number, each in enumerate(content if isinstance(content, list) else [content]):
        Path("in", str(number)).write_bytes(each if isinstance(each, bytes) else each.encode())
    store("in", **{"overwrite": "append" not in options, **options})
    return rows("FROM t")


@pytest.mark.parametrize(
    ("encoding", "town"),
    [("shift_jis", "名古屋"), ("mac_roman", "Sète"), ("cp850", "Nîmes"), ("cp1250", "Plzeň"), ("cp1252", "Málaga")],
)
def test_an_older_encoding_is_never_guessed(encoding, town):
    for spare in ("", "x"):  # With an even length, the bytes are valid UTF-16 too.
        with pytest.raises(DucksealError, match=r"line 2: this is not UTF-8.*--encoding"):
            stored(f"id,town{spare}\r\n1,{town}\r\n".encode(encoding))
    both = [f"id,town\n1,{town}\n".encode(each) for each in (encoding, "utf-8")]
    assert stored(both, encoding=encoding) == [(1, town)] * 2


@pytest.mark.parametrize(
    "content",
    [
        "AB-101,open\nAB-102,closed\nAB-103,open\n",
        "Alice,Paris\nBob,Rome\n",
        "Alice,New York City\nBob,Rome\n",
        "apple,red\nbanana,yellow\n",
        "Alice,Paris\n",
        "Ann,NA,5\nBo,3,4\n",
        "Ann,2024-01-01T10:00:00Z,true\nBo,2024-01-02T10:00:00Z,false\n",
        "user1,manager\nuser2,clerk\n",
        "apple\npear\nplum\n",
    ],
)
def test_a_first_row_of_data_is_no_header(content):
    with pytest.raises(DucksealError, match=r"line 1: this looks like data.*--header 0"):
        stored(content)
    assert len(stored(content, header=0)) == content.count("\n")


@pytest.mark.parametrize(
    "content",
    [
        "name,city\nann,paris\n",
        "First Name,Home Town\nAnn,Paris\n",
        "col1,col2\nval1,val2\n",
        "fruit,hue\nApple,Red\nPear,Green\n",
        "Obst,Gewicht\nApfel,3\n",
        "id,2023,2024\n7,1,2\n",
        "Obst,Reife\n" + "Apfel,Gut\nBirne,Hart\n" * 10,
    ],
)
def test_a_header_needs_no_option(content):
    stored(content)
    assert list(types()) == content.partition("\n")[0].split(",")


def test_the_tables_own_names_are_a_header():
    stored("Obst,Reife\nApfel,Gut\n", header=1)
    assert len(stored("Obst,Reife\nBirne,Hart\n", append=True)) == 2


STRAY = 'id\ttitle\tn\n1\t"Best of\t4\n2\tplain\t5\n3\tsingle 12"\t6\n'
TITLES = ['"Best of', "plain", 'single 12"']
ZONES = ["id,at\n1,2024-03-01 12:00:00+02\n", "id,at\n2,2024-03-01 10:00:00\n"]
TEN = datetime.datetime(2024, 3, 1, 10, tzinfo=datetime.UTC)


@pytest.mark.parametrize(
    ("content", "message", "options", "second_column"),
    [
        ("id,d\n1,345.10\n2,345.1\n3,345\n", "345.1 and 345.10.*--text d", {"text": "d"}, ["345.10", "345.1", "345"]),
        ("id;d\n1;250,0\n2;250\n", "--type d=DOUBLE", {"types": {"d": "DOUBLE"}}, [250, 250]),
        (["id,d\n1,1.10\n", "id,d\n2,1.1\n"], "--text d", {"text": "d"}, ["1.10", "1.1"]),
        (STRAY, "line 2: .*--quoting off", {"quoting": "off"}, TITLES),
        (STRAY.replace("\t", ",").replace("\n", "\r\n"), "--quoting off", {"quoting": "off"}, TITLES),
        ('id\t"t\tn\n1\tx"\t4\n2\ty\t5\n', "line 1: .*--quoting off", {"quoting": "off"}, ['x"', "y"]),
        (STRAY, "--quoting on", {"quoting": "on"}, ["Best of\t4\n2\tplain\t5\n3\tsingle 12"]),
        ('id\ts\n1\t"A" side\n', "--quoting off", {"quoting": "off"}, ['"A" side']),
        ("id,n\n1,9\n2,?\n3,100\n", 'line 3: "\\?".*--null', {"null": "?"}, [9, None, 100]),
        ("id,n\n1,9.5\n2,<5\n3,100\n", '"<5".*--text n', {"text": "n"}, ["9.5", "<5", "100"]),
        ("id,n\n1,9\n2,about 5\n3,100\n", "--text n", {"text": "n"}, ["9", "about 5", "100"]),
        (["id,n\n1,9\n2,100\n", "id,n\n3,tbd\n"], '"tbd".*--null', {"null": "tbd"}, [9, 100, None]),
        ("id,d\n1,2024-03-01\n2,02/03/2024\n3,25/03/2024\n", "--date-format", {"date_format": "%d/%m/%Y"}, MARCH),
        ("id,d\n1,2024-03-01\n2,0000-00-00\n", "--null", {"null": "0000-00-00"}, [MARCH[0], None]),
        (ZONES, "--type at=TIMESTAMPTZ", {"types": {"at": "TIMESTAMPTZ"}}, [TEN, TEN]),
        (ZONES[0] + ZONES[1][6:], "line 3.*--type at=TIMESTAMPTZ", {"types": {"at": "TIMESTAMPTZ"}}, [TEN, TEN]),
        ("id,n\n1,1e-400\n2,1.5\n", "--type n=DOUBLE", {"types": {"n": "DOUBLE"}}, [0, 1.5]),
        ('{"id":1,"n":9}\n{"id":2,"n":"100"}', "line 2.*--type n=DOUBLE", {"types": {"n": "DOUBLE"}}, [9, 100]),
        ('{"id":1,"n":9}\n{"id":2,"n":"?"}', "--null", {"null": "?"}, [9, None]),
        ('{"id":1,"s":{"z":9}}\n{"id":2,"s":{"z":"01"}}', "--text s.z", {"text": "s.z"}, [{"z": "9"}, {"z": "01"}]),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(content, message, options, second_column):
    with pytest.raises(DucksealError, match=message):
        stored(content)
    assert not Path("set/t").exists()
    assert [row[1] for row in stored(content, **options)] == second_column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4.10", "4.25", "5", "4.2", "0", "0.00"], [4.1, 4.25, 5, 4.2, 0, 0]),
        (["1", "inf", "-Infinity", "NA"], [1, math.inf, -math.inf, None]),
        (["2024-03-01", "NaN"], [MARCH[0], None]),
        (["nan", "nan", "Bo"], ["nan", "nan", "Bo"]),
        (["inf"], ["inf"]),
        (["+5", "-3", "+10"], [5, -3, 10]),
        (["+49", "+1"], ["+49", "+1"]),
        (["NA", "N/A"], ["NA", "N/A"]),
        (["12", "14", "12a"], ["12", "14", "12a"]),
        (["INV-1234", "INV-1235", "INV-12345"], ["INV-1234", "INV-1235", "INV-12345"]),
        (['"Hello\nworld, again"', '" a\r\nb"', " c"], ["Hello\nworld, again", " a\r\nb", " c"]),
    ],
)
def test_what_has_one_meaning_needs_no_option(cells, values):
    assert [row[1] for row in stored("id,x\n" + "".join(f"1,{cell}\n" for cell in cells))] == values


def test_an_empty_column_takes_its_type_from_the_first_values():
    stored('id,n,s\n1,,""\n')
    stored("id,n,s\n2,9,NA\n3,100, b\n", append=True)
    stored('{"id": 4, "n": ""}', append=True)
    assert rows() == [(1, None, None), (2, 9, "NA"), (3, 100, " b"), (4, None, None)]


@pytest.mark.parametrize("zone", ["", "Z"])
def test_times_in_two_precisions(zone):
    lines = [f"1,1970-01-01T00:00:01{fraction}{zone}\n" for fraction in ("", ".000000001")]
    for content in (["id,t\n" + "".join(lines)], [f"id,t\n{line}" for line in lines]):
        stored(content)
        assert rows("SELECT epoch_ns(t.t) FROM t ORDER BY 1") == [(10**9,), (10**9 + 1,)]
        Path("in/0").unlink()


def test_nan_is_a_value_unless_it_is_named_as_null():
    content = ["id,x\n1,1.5\n2,NaN\n3,\n", "id,x\n4,nan\n"]
    assert [str(row[1]) for row in stored(content)] == ["1.5", "nan", "None", "nan"]
    ok("encrypt", "in", "set", *WITH_KEY, "--table", "t", "--overwrite", "--null", "NaN", "--null", "nan")
    assert rows("SELECT x FROM t") == [(1.5,), (None,), (None,), (None,)]


@pytest.mark.parametrize("block_size", [1, 1 << 20])
def test_an_empty_string_in_json_is_null_among_other_values(block_size, monkeypatch):
    monkeypatch.setattr(json_records, "_BLOCK_SIZE", block_size)
    lines = [
        '{"n": "", "b": "", "d": "", "o": "", "s": ""}',
        '{"n": 9, "b": true, "d": "2024-03-01", "o": {"l": [1, "N/A"]}, "s": "\\u00e9"}',
        '{"n": 100}',
    ]
    assert stored("\r\n".join(lines)) == [
        (None, None, None, None, ""),
        (9, True, MARCH[0], {"l": [1, None]}, "é"),
        (100, None, None, None, None),
    ]


@pytest.mark.parametrize("options", [{"quoting": False}, {"decimal": ","}, {"separator": "||"}, {"header": True}])
def test_pythons_options_are_checked(options):
    with pytest.raises(DucksealError, match=f"--{next(iter(options))} takes"):
        stored("id\n1\n", **options)

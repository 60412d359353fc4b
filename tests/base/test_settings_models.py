"""What every TOML file has in common: its mistakes are all named, in our words, with their lines."""

from typing import Annotated

import pytest

from duckseal import DucksealError
from duckseal.base import settings_models
from duckseal.base.settings_models import OR_AUTO, Count, Flag, SettingsModel, Size, Text, Texts, one_of, whole_number
from duckseal.base.toml_files import SettingError
from duckseal.base.toml_places import TomlPlaces


class Pet(SettingsModel):
    name: Text
    legs: Annotated[int, whole_number(0, 8), OR_AUTO] = 4


class House(SettingsModel):
    rooms: Count | None = None
    disk: Size | None = None
    heated: Flag = True
    streets: Texts = []  # noqa: RUF012
    roof: Annotated[str, one_of("flat", "steep")] = "flat"
    pets: dict[str, Pet] = {}  # noqa: RUF012


def load(tmp_path, text):
    (tmp_path / "h.toml").write_text(text)
    return settings_models.load(House, tmp_path / "h.toml")


def mistakes(tmp_path, text):
    with pytest.raises(DucksealError) as raised:
        load(tmp_path, text)
    return str(raised.value).replace(f"{tmp_path}/", "").splitlines()


def test_auto_is_the_default_and_one_text_is_a_list(tmp_path):
    house = load(tmp_path, 'rooms = "auto"\ndisk = "1.5G"\nstreets = "a"\npets.rex = { name = "Rex", legs = "auto" }')
    assert (house.rooms, house.disk, house.streets, house.pets["rex"].legs) == (None, 1536 << 20, ["a"], 4)


def test_all_mistakes_are_named_with_their_lines(tmp_path):
    text = (
        'rooms = true\ndisk = 8\nheated = 1\nstreets = [\n"a", 2]\nroof = "step"\nrom = 1\n\n[pets]\ncat = 1\n'
        '[pets.rex]\nlegs = 9\n[pets.tom]\nname = "a\\u0000"\nleg = 1\n'
    )
    assert mistakes(tmp_path, text) == [
        "h.toml, line 1: rooms is true. It takes a whole number from 1 up, without quotes.",
        'h.toml, line 2: disk is 8. It takes a size with its unit, such as "8G" or "512M".',
        "h.toml, line 3: heated is 1. It takes true or false, without quotes.",
        'h.toml, line 4: streets is ["a", 2]. It takes text in quotes, or a list such as ["a", "b"].',
        'h.toml, line 6: roof is "step". Did you mean "steep"?',
        'h.toml, line 7: there is no setting "rom". Did you mean "rooms"?',
        "h.toml, line 10 [pets] [cat] must be a table.",
        "h.toml, line 11 [pets] [rex]: name is missing. It takes text in quotes.",
        "h.toml, line 12 [pets] [rex]: legs is 9. It can be at most 8.",
        'h.toml, line 14 [pets] [tom]: name is "a\\u0000". It takes text in quotes.',
        'h.toml, line 15 [pets] [tom]: there is no setting "leg". Did you mean "legs"?',
    ]


@pytest.mark.parametrize("value", ['"s3://me:hunter2@b/x"', '["https://h/x?token=hunter2"]', '"hex:hunter2"'])
def test_a_value_that_may_be_a_secret_is_not_quoted(tmp_path, value):
    assert mistakes(tmp_path, f"rooms = {value}") == [
        "h.toml, line 1: rooms is not valid. It takes a whole number from 1 up, without quotes."
    ]


def test_a_version_in_quotes_is_not_taken_for_a_newer_one(tmp_path):
    assert mistakes(tmp_path, 'version = "1"') == ['h.toml: version is "1". It takes a number, without quotes.']


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_lines_are_found_in_every_layout(line_end):
    lines = [
        "# A comment",
        "a.b.c = 1",
        "a.d = '''",
        "x",
        "y''' # more",
        "",
        "  [r.one] # more",
        "k = [",
        "  1,",
        "]",
        "[u]",
        "[r.two.v]",
        "k = { m = 1 }",
        "[r]",
        "k = 1",
        "[[c]]",
        "",
        "[[c]]",
        "k = 1",
    ]
    places = TomlPlaces(line_end.join(lines))
    expected = {"a.b.c": 2, "a.d": 3, "r.one": 7, "r.one.k": 8, "u.no": 11, "r.two.v.k.m": 13, "r.k": 15, "c.1.k": 19}
    assert {path: places.line_of(SettingError("", tuple(path.split(".")))) for path in expected} == expected
    assert [places.line_of(SettingError("", ("a", "d"), offset)) for offset in (0, 1, 7)] == [4, 5, 5]
    assert places.line_of(SettingError("", ("absent",))) is None


def test_a_table_that_is_given_twice_is_refused_wherever_it_stands(tmp_path):
    text = '[pets.rex]\nname = "Rex"\n[other]\n[pets.tom]\nname = "Tom"\n[pets.rex]\nlegs = 3\n'
    assert "is not valid TOML: Cannot declare ('pets', 'rex') twice (at line 6" in mistakes(tmp_path, text)[0]


@pytest.mark.parametrize("part", ["a.", '"\\"" . ', "'.'."])
def test_a_key_without_end_is_refused_unread(tmp_path, part):
    assert "too deeply nested" in mistakes(tmp_path, f"rooms = {{ {part * 200}a = 1 }}")[0]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("disk = ['a'\nb = 1", "Close the quotes or the brackets"),
        ("disk = '''a''\n", "Close the quotes or the brackets"),
        ("disk = 8G", "Text needs plain double quotes."),
        ("disk =\r\n", "Text needs plain double quotes."),
        ('disk = "8G\nrooms = 1', "Close the quotes"),
        ("rooms = 1\rheated = true", "line ends of Unix or Windows"),
        ("rooms = 1\r\nheated =\xa0true", "invisible character there, U+00A0"),
        ("rooms = 1\nrooms = 2", "Give each setting and each table once."),
        ("```toml\nrooms = 1\n```", "Each line is NAME = VALUE"),
    ],
)
def test_what_is_not_toml_gets_the_advice_for_its_cause(tmp_path, text, advice):
    assert advice in mistakes(tmp_path, text)[0]

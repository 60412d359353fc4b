"""What `duckseal try` writes before it starts a server, and when it writes nothing."""

import dataclasses
import json
import subprocess
from pathlib import Path

import pytest

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.cli import main
from duckseal.deploy.plan import host
from duckseal.ingest.request import Request, TextOptions
from duckseal.trial import folder as folders
from duckseal.trial import masks, server, setup
from tests.harness.trials import trying

PEOPLE = "id,email,city\n1,ana@example.com,Oslo\n2,bo@example.com,Lima\n"
FOLDER = Path("duckseal-try")


@pytest.fixture(autouse=True)
def people(in_tmp_path):
    Path("people.csv").write_text(PEOPLE)


def fill(*files, mask=(), **reading):
    with folders.claimed(FOLDER) as folder:
        return setup.fill(folder, setup.TrialRequest(files, Request("", **reading), mask))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_masked_value_reaches_the_masked_role():
    Path("Two words.csv").write_text('n,E-Mail,"it\'s ""odd""",email,login\n1,a@x.example,7,b@x.example,A@X.example\n')
    Path("other.csv").write_text("id,contact\n1,c@x.example\n")
    event = {"n": 1, "user": {"Email": "d@x.example"}, "to": [{"email": "e@x.example"}], "cc": ["ana@example.com"]}
    Path("events.jsonl").write_text(json.dumps(event) + "\n")
    Path("days").mkdir()
    Path("days/1.csv").write_text("id,email,note\n1,f@x.example,wrote to <F@x.example>\n2,g@x.example,fine\n")
    Path("days/2.csv").write_text("id,address,note\n3,h@x.example,fine\n")
    with trying("people.csv", "Two words.csv", "other.csv", "events.jsonl", "days", "--mask", "EMAIL") as trial:
        names = [name for (name,) in trial.rows("masked", "SHOW TABLES")]
        assert sorted(names) == ["Two words", "days", "events", "people"]
        seen = {name: trial.rows("masked", f'FROM "{name}"') for name in names}
        assert "@" not in repr(seen)
        assert [row[0::2] for row in seen["Two words"]] == [(1, 7)]
        assert "c@x.example" in repr(trial.rows("analyst", "FROM other"))
    assert "does not get login, which repeats" in trial.output


@pytest.mark.parametrize(
    ("mask", "found"),
    [
        ("e-mail", ["Email", "email_1", "flat.email", "user"]),
        ("user.email", ["user"]),
        ("straße", ["STRASSE"]),
        ("#", ["#"]),
        ("mail", []),
    ],
)
def test_a_mask_finds_each_spelling_at_any_depth(mask, found):
    types = dict.fromkeys(["Email", "email_1", "flat.email", "emailed", "STRASSE", "#", "%"], "VARCHAR")
    assert masks.masked_columns(types | {"user": "STRUCT(email VARCHAR)[]"}, [mask]) == found


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["people.csv", "--mask", "email,cty"], '"cty", which no file has. Did you mean "city"?'),
        (["people.csv", "missing.csv"], "no table at missing.csv"),
        (["people.csv", "./people.csv"], 'both be the table "people"'),
        (["people.csv", "--type", "email=INTEGER"], "email"),
        (["--mask", "email"], "need the files"),
        ([], "no trial in duckseal-try"),
    ],
)
def test_a_refusal_leaves_nothing(arguments, message, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["try", *arguments, "--runtime", "native"]) == 1
    assert message in capsys.readouterr().err
    assert not FOLDER.exists()


def test_an_option_for_a_column_needs_only_one_file_to_have_it():
    Path("places.csv").write_text("id,zip,size\n1,123,5\n")
    with pytest.raises(DucksealError, match='--text names the column "zap", which does not exist'):
        fill("people.csv", "places.csv", text=TextOptions(text_columns=("zap",)))
    tables = fill("people.csv", "places.csv", text=TextOptions(text_columns=("zip",)), types={"size": "DOUBLE"})
    assert tables["places"].stored.schema.types == {"id": "BIGINT", "zip": "VARCHAR", "size": "DOUBLE"}


def test_another_folder_is_not_taken_over():
    FOLDER.mkdir()
    (FOLDER / "keys.toml").write_text("mine")
    with pytest.raises(DucksealError, match="not a trial's folder"):
        fill("people.csv")
    assert list(FOLDER.iterdir()) == [FOLDER / "keys.toml"]


def test_other_files_or_options_change_nothing():
    assert list(fill("people.csv")) == ["people"]
    before = contents(FOLDER)
    assert fill("./people.csv") == {}
    for options in ({"mask": ["email"]}, {"text": TextOptions(header=0)}):
        with pytest.raises(DucksealError, match="other files or options"):
            fill("people.csv", **options)
    Path("people.csv").write_text(PEOPLE.replace("Oslo", "Rome"))
    with pytest.raises(DucksealError, match="other files or options"):
        fill("people.csv")
    assert contents(FOLDER) == before
    subprocess.run(f"rm -r {FOLDER}/*", shell=True, check=True)
    assert list(fill("people.csv")) == ["people"]


@pytest.mark.parametrize("is_complete", [False, True])
def test_a_killed_first_run_can_be_repeated(is_complete):
    fill("people.csv")
    staging, keys = FOLDER / ".duckseal-try/unfinished", (FOLDER / "keys.toml").read_text()
    staging.mkdir()
    for name in ("keys.toml", "data") if is_complete else ("keys.toml", "data", "owner", "duckseal.toml"):
        (FOLDER / name).rename(staging / name)
    if not is_complete:
        (FOLDER / ".duckseal-try/origin").unlink()
    assert bool(fill("people.csv")) != is_complete
    assert ((FOLDER / "keys.toml").read_text() == keys) == is_complete
    assert main(["owner", "check", "--folder", str(FOLDER / "owner")]) == 0


@pytest.mark.parametrize("runtime", ["native", "direct"])
def test_the_plan_fits_a_small_laptop(runtime):
    fill("people.csv")
    facts = host.probe(with_gramine=False)
    node = dataclasses.replace(facts.nodes[0], memory=3600 * MIB, cores=[[0, 2], [1, 3]])
    plan = server.plan_for(FOLDER, runtime, dataclasses.replace(facts, nodes=[node]))
    assert (plan.roles, plan.cpus) == (3, [])
    assert plan.settings.memory <= node.memory


@pytest.mark.parametrize(
    ("secret", "copy"),
    [
        ("user1@example.com", "referred by User1@example.com."),
        ("user1@example.com", "https://x.example/?to=user1%40example.com&a=%ff"),
        ("+47 555 0101", "call +475550101 now"),
        ("jo@ibm.com", "write to jo@ibm.com"),
        ("Ann Lee", "ask Ann Lee"),
        ("bob11@example.com", "请联系bob11@example.com谢谢"),
        ("Jürgen Müller", "see JÜRGEN MÜLLER"),
        ("123-45-0000", "C-123450000"),
        ("no. 4755501011", "no 47 555 010 11"),
    ],
)
def test_a_masked_value_in_another_rows_text_hides_that_column(secret, copy):
    rows = "".join(f"{n},nobody{n}@example.org,all is well {n},Oslo\n" for n in range(2, 50))
    Path("notes.csv").write_text(f"id,secret,note,city\n0,{secret},none,Lima\n1,other,{copy},Lima\n{rows}")
    table = fill("notes.csv", mask=["secret"])["notes"]
    assert (list(table.left_out), table.readable) == (["note"], ["id", "city"])


def test_a_mask_covers_the_columns_that_have_its_word():
    named = ["Work Email", "email_old", "billingEmail", "E-Mail address"]
    assert masks.masked_columns(dict.fromkeys([*named, "emailed", "female"], "VARCHAR"), ["email"]) == named
    assert masks.masked_columns({"email_opt_in": "BOOLEAN", "Email": "BOOLEAN"}, ["email"]) == ["Email"]


def test_a_trial_keeps_no_other_key_from_being_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with trying("people.csv") as trial:
        assert trial.rows("analyst", "SELECT count(*) FROM people") == [(2,)]
    monkeypatch.setenv("DUCKSEAL_KEYS", "other.toml")
    assert main(["keys", "new", "used", "unused"]) == main(["encrypt", "people.csv", "set", "--key", "used"]) == 0
    assert main(["keys", "remove", "unused", "--dataset", "set"]) == 0

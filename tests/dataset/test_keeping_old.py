"""A table's history in the catalog, replacing it under servers that still read it, and `duckseal vacuum`."""

import base64
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import duckseal
from duckseal.base import durable
from duckseal.cli import main
from duckseal.keys.ring import KeyRing
from duckseal.storage.backends import storage_at
from tests.dataset.kills import each_kill, killed_at, kills_at_renames
from tests.harness.commands import ok, refused
from tests.harness.dataset_storage import at, located, on_disk
from tests.harness.datasets import WITH_KEY, parquet, rows, store
from tests.harness.options import IN_BUCKET
from tests.harness.pyarrow_files import arrow_read, arrow_write
from tests.harness.tables import people

pytestmark = [pytest.mark.any_storage, pytest.mark.usefixtures("keys")]
KEYED = ["--keys", "keys.toml"]
CATALOG = Path("set/_duckseal_catalog")
ASIDE = Path("set/_duckseal_aside")
OLD, NEW = [0, 1, 2], [10, 11]
COMMANDS = {
    "overwrite": ["encrypt", "new.parquet", "set", *WITH_KEY, "--table", "t", "--partition-by", "p", "--replace-table"],
    "rekey": ["rekey", "set", "t", *KEYED, "--column-key", "pii=id"],
    "drop": ["drop", "set", "t", *KEYED],
}
REPLACE = [*COMMANDS["overwrite"], "--keep-old"]
VACUUM = ["vacuum", "set", *KEYED]
has_links = pytest.mark.folder_only("it makes symbolic links")


def placed(command):
    """A dataset's URL depends on the test's folder, so the constants cannot hold it."""
    return [at(word) if word == "set" else word for word in command]


def document():
    with on_disk("set"):
        return KeyRing(Path("keys.toml")).unseal(CATALOG.read_bytes(), "Cannot open it")


def history(name="t"):
    """Also checks that the appended files are the table's last ones."""
    table = document()["tables"][name]
    appended = [file["path"] for file in table["files"]][len(table["files"]) - len(table["appended"]) :]
    return table["created"], table["since"], [table["appended"][path] for path in appended]


def forget_history():
    """Leaves the catalog as a release without history writes it."""
    ring, old = KeyRing(Path("keys.toml")), document()
    for table in old["tables"].values():
        del table["created"], table["since"], table["appended"]
    with on_disk("set"):
        CATALOG.write_bytes(base64.b64decode(ring.binding.call("seal_catalog", old, "Cannot write it")))
    assert main(["forget", at("set")]) == 0


def test_the_catalog_remembers_appends_until_the_table_changes_otherwise():
    store(people(3))
    assert history() == (1, 1, [])
    store(people(3, 3), append=True)
    store(people(3), table="other")
    store(people(3, 6), append=True)
    assert (history(), history("other")) == ((1, 1, [2, 4]), (3, 3, []))
    assert main(["keys", "rotate", at("set"), *KEYED, "--to", "finance"]) == 0
    assert history() == (1, 1, [2, 4])
    store(pa.table({"id": [9], "new": ["column"]}), append=True, key=None)
    assert history() == (1, 6, [])
    store(pa.table({"id": [10]}), append=True, key=None)
    assert history() == (1, 6, [7])
    assert main(["rekey", at("set"), "t", *KEYED]) == 0
    assert history() == (8, 8, [])
    store(people(3), overwrite=True, key=None)
    assert history() == (9, 9, [])
    assert main(["drop", at("set"), "t", *KEYED]) == 0
    store(people(3), key=None)
    assert (history(), history("other")) == ((11, 11, []), (3, 3, []))


def test_the_order_of_partition_folders_is_no_change_of_schema():
    store(people(2), partition_by=["region", "id"])
    store(people(2, 2), append=True)
    assert history() == (1, 1, [2, 2])


def test_adopting_tells_an_added_file_from_an_exchanged_one():
    with on_disk("set"):
        arrow_write(people(3), "set/t/0.parquet")
    assert main(["adopt", at("set"), *KEYED]) == 0
    with on_disk("set"):
        arrow_write(people(3, 3), "set/t/1.parquet")
    assert main(["adopt", at("set"), *KEYED, "--overwrite"]) == 0
    assert history() == (1, 1, [2])
    with on_disk("set"):
        arrow_write(people(3, 6), "set/t/0.parquet")
    assert main(["adopt", at("set"), *KEYED, "--overwrite"]) == 0
    assert history() == (3, 3, [])


def test_history_starts_at_the_revision_of_a_catalog_without_one():
    store(people(3))
    store(people(3), table="other")
    forget_history()
    store(people(3, 3), append=True)
    assert (history(), history("other")) == ((0, 2, [3]), (0, 2, []))


@pytest.fixture
def table(keys):
    store(pa.table({"id": OLD, "p": ["a", "a", "b"]}), partition_by="p")
    parquet("new.parquet", {"id": NEW, "p": ["b", "c"]})


def files(folder):
    with on_disk(folder):
        return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def names(folder="set"):
    """Without the hidden folder of a killed write of the catalog, which the next such write removes."""
    with on_disk(folder):
        return sorted(path.name for path in Path(folder).iterdir() if not path.match(durable.STAGING_PATTERN))


def ids():
    return [value for (value,) in rows("SELECT id FROM t ORDER BY id")] if "t" in document()["tables"] else []


def ids_without_catalog(folder="set"):
    """As pyarrow's dataset reader finds them, which hides the same names as Spark."""
    with on_disk(folder):
        found = ds.dataset(folder, format="parquet", schema=pa.schema([])).files
        return sorted(value for path in found for value in arrow_read(path)["id"].to_pylist())


def decrypted_ids():
    shutil.rmtree("plain", ignore_errors=True)
    assert main(["decrypt", at("set"), "plain", *KEYED]) == 0
    return sorted(ds.dataset("plain", schema=pa.schema([("id", pa.int64())])).to_table()["id"].to_pylist())


@pytest.mark.parametrize(("command", "after"), [("overwrite", NEW), ("rekey", OLD), ("drop", [])])
def test_the_old_folder_stays_aside_until_a_vacuum(table, command, after):
    old = files("set/t")
    assert "under their old keys" in ok(*placed(COMMANDS[command]), "--keep-old")
    assert files(ASIDE / "1/t") == old
    assert ids() == ids_without_catalog() == decrypted_ids() == after
    report = json.loads(ok("inspect", at("set"), *KEYED, "--verify", "--json"))
    assert (report["dataset"]["stray_files"], len(report["files"])) == ([], 2 if after else 0)

    rest = {path: content for path, content in files("set").items() if path.parts[0] != ASIDE.name}
    assert "Deleted 2 old files, which freed " in ok(*placed(VACUUM))
    assert (files("set"), storage_at(located(ASIDE)).exists()) == (rest, False)
    assert "no old files" in ok(*placed(VACUUM))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_reader_of_the_old_revision_goes_on(table, command):
    with duckseal.connect("keys.toml", dataset=at("set")) as earlier:
        assert main([*placed(COMMANDS[command]), "--keep-old"]) == 0
        assert earlier.execute("SELECT id, p FROM t ORDER BY id").fetchall() == [(0, "a"), (1, "a"), (2, "b")]


def test_each_replaced_version_has_its_own_place(table):
    store(pa.table({"id": [3], "p": ["a"]}), append=True, keep_old=True)
    store(people(3), table="other", overwrite=True, keep_old=True)
    assert not storage_at(located(ASIDE)).exists()
    if not IN_BUCKET:
        Path("set/t").chmod(0o750)
    for _ in range(2):
        assert f"duckseal vacuum {at('set')}" in store("new.parquet", replace_table=True, keep_old=True).notes[-1]
    assert {name: ids_without_catalog(ASIDE / name) for name in names(ASIDE)} == {"1": [*OLD, 3], "4": NEW}
    if not IN_BUCKET:
        assert Path("set/t").stat().st_mode & 0o777 == 0o750


def test_other_commands_leave_the_old_files_alone_and_say_so(table):
    assert main(placed(REPLACE)) == 0
    kept = files(ASIDE)
    assert 'table "t": 2 rows in 2 files' in ok("adopt", at("set"), *KEYED, "--overwrite")
    assert len(json.loads(ok("inspect", at("set"), "--json"))["files"]) == 2
    assert "Decrypted 2 files" in ok("decrypt", at("set/**/*.parquet"), "plain", *KEYED)
    assert "under their old keys" in ok(*placed(COMMANDS["rekey"]))
    assert files(ASIDE) == kept


def test_sparks_markers_and_key_material_go_with_their_folder():
    with on_disk("set"):
        arrow_write(people(3), "set/t/0.parquet", encryption={"internal_key_material": False})
        Path("set/t/_SUCCESS").touch()
    assert main(["adopt", at("set"), *KEYED]) == 0
    forget_history()
    old = files("set/t")
    store(people(2), overwrite=True, keep_old=True)
    staying = [old.pop(Path("_SUCCESS"))] if IN_BUCKET else []  # There files move one by one, and it belongs to none.
    assert (files(ASIDE / "0/t"), len(names("set/t"))) == (old, 1 + len(staying))


@kills_at_renames
@pytest.mark.parametrize(("command", "after"), [("overwrite", NEW), ("rekey", OLD), ("drop", [])])
@pytest.mark.only_in("slow", command="rekey")
@pytest.mark.only_in("slow", command="overwrite")
def test_a_kill_leaves_the_old_or_the_new_table(table, command, after):
    seen = set()
    for _ in each_kill(*COMMANDS[command], "--keep-old"):
        revision = document()["revision"]
        seen.add((revision, (ASIDE / "1/t").exists()))
        expected = OLD if revision == 1 else after
        assert ids_without_catalog() in (OLD, after, [])
        assert decrypted_ids() == expected
        assert main(["inspect", at("set"), *KEYED, "--verify"]) == 0
        assert main(VACUUM) == 0
        assert ids() == ids_without_catalog() == expected
        assert names() == [CATALOG.name, "t"][: 2 if expected else 1]
    assert seen == {(1, False), (1, True), (2, True)}


def kill_before_the_catalog():
    for _ in each_kill(*REPLACE):
        if ids_without_catalog() == NEW:
            break
    shutil.rmtree("before")
    assert document()["revision"] == 1


@kills_at_renames
@pytest.mark.only_in("slow")
def test_undoing_survives_a_kill_too(table):
    kill_before_the_catalog()
    for _ in each_kill(*VACUUM):
        assert ids_without_catalog() in (OLD, NEW, [])
        assert decrypted_ids() == OLD
        assert main(REPLACE) == 0
        assert (ids(), ids_without_catalog(), ids_without_catalog(ASIDE / "1")) == (NEW, NEW, OLD)


@kills_at_renames
def test_adopt_does_not_take_the_files_of_a_killed_command(table):
    kill_before_the_catalog()
    assert main(["adopt", at("set"), *KEYED, "--overwrite"]) == 0
    assert ids() == OLD


@kills_at_renames
def test_a_killed_vacuum_is_run_again(table):
    assert main(REPLACE) == 0
    assert killed_at(1, *VACUUM)
    assert ids() == NEW
    assert "Deleted 1 old file," in ok(*VACUUM)


def replace_by_link(path, target):
    Path(path).rename(target)
    Path(path).symlink_to(Path(target).absolute())


OBSTACLES = {
    "set/t is a symbolic link": lambda: replace_by_link("set/t", "elsewhere"),
    "set/t/p=a is a symbolic link": lambda: replace_by_link("set/t/p=a", "elsewhere"),
    "_duckseal_aside is a symbolic link": lambda: ASIDE.symlink_to(Path.cwd() / "elsewhere"),
    "notes.txt is in its folder": lambda: Path("set/t/p=a/notes.txt").touch(),
    ".notes is in its folder": lambda: Path("set/t/.notes").touch(),
    "1/t already exists": lambda: shutil.copytree("set/t", ASIDE / "1/t"),
}


@pytest.mark.folder_only("links and other files keep a folder from being renamed")
@pytest.mark.parametrize("message", OBSTACLES)
def test_a_folder_that_cannot_move_is_refused(table, message, capsys):
    OBSTACLES[message]()
    before = files("set")
    for command in COMMANDS.values():
        assert main([*command, "--keep-old"]) == 1
        assert message in capsys.readouterr().err
    assert (files("set"), ids()) == (before, OLD)


def test_keeping_needs_a_dataset(table):
    command = ["encrypt", "new.parquet", at("one.parquet"), *WITH_KEY, "--overwrite", "--keep-old"]
    assert "for a dataset" in refused(*command)


@pytest.mark.folder_only("a dataset's own folder cannot be renamed to a place inside it")
def test_keeping_needs_a_folder_for_the_table():
    arrow_write(people(3), "flat/0.parquet")
    assert main(["adopt", "flat", *KEYED]) == 0
    assert "the dataset's own" in refused("drop", "flat", "flat", *KEYED, "--keep-old")


def test_vacuum_needs_the_lock_and_the_pinned_catalog(table):
    assert main(placed(REPLACE)) == 0
    assert "not the pinned" in refused(*placed(VACUUM), "--digest", "00" * 32)
    if not IN_BUCKET:  # A bucket has no lock.
        with durable.locked(Path("set")):
            assert "Another duckseal command" in refused(*placed(VACUUM))
    assert ids_without_catalog(ASIDE / "1") == OLD


def test_vacuum_deletes_nothing_under_a_catalog_that_is_out_of_date(table):
    with on_disk("set"):
        earlier = CATALOG.read_bytes()
    assert main(placed(REPLACE)) == 0
    with on_disk("set"):
        CATALOG.write_bytes(earlier)
    before = files("set")
    assert "rolled back" in refused(*placed(VACUUM))
    assert main(["forget", at("set")]) == 0
    if IN_BUCKET:  # No folder has to be renamed back, so the new files are in nobody's way.
        assert "no old files" in ok(*placed(VACUUM))
        assert (files("set"), ids()) == (before, OLD)
        return
    assert "put the latest one in its place" in refused(*placed(VACUUM))
    assert files("set") == before
    Path("set/t").rename("elsewhere")
    assert "no old files" in ok(*placed(VACUUM))
    assert ids() == ids_without_catalog() == OLD


@has_links
def test_vacuum_follows_no_link(table):
    assert main(REPLACE) == 0
    replace_by_link(ASIDE / "1/t", "first")
    replace_by_link(ASIDE, "second")
    assert "is a symbolic link" in refused(*VACUUM)
    ASIDE.unlink()
    Path("second").rename(ASIDE)
    assert main(VACUUM) == 0
    assert (ASIDE.exists(), ids_without_catalog("first")) == (False, OLD)


@has_links
def test_vacuum_spares_a_listed_file_behind_a_link(table):
    assert main(REPLACE) == 0
    replace_by_link("set/t", ASIDE / "current")
    assert 'table "t" still reads' in refused(*VACUUM)
    assert ids() == NEW


@has_links
def test_a_journal_reaches_neither_outside_nor_a_listed_file(table):
    listed = next(Path("set/t/p=a").iterdir())
    Path("set/alias").symlink_to("t/p=a")
    Path("set/out").symlink_to("..")
    Path("set/t/left.parquet").touch()
    Path("set/_duckseal_staging").mkdir()
    others = [f"alias/{listed.name}", f"t/../t/p=a/{listed.name}", str(listed.absolute())]
    journal = [*others, "../new.parquet", "out/new.parquet", "t/left.parquet"]
    Path("set/_duckseal_staging/in-motion.json").write_text(json.dumps(journal))
    assert main(VACUUM) == 0
    assert (ids(), Path("new.parquet").exists(), names("set/t")) == (OLD, True, ["p=a", "p=b"])

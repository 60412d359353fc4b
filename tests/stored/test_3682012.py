"""All that the first release stored still opens whole. stored/3682012 was written by commit 3682012."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import duckseal
from duckseal.deploy.build.build_record import file_hash
from tests.harness.commands import ok, refused
from tests.harness.servers import MRENCLAVE, Deployment
from tests.harness.tables import people, rows_of
from tests.stored.releases import enter_release

EVERYTHING = "SELECT id, region, email, salary FROM {} ORDER BY id"


@pytest.fixture(autouse=True)
def stored(tmp_path):
    enter_release("3682012", tmp_path)


def test_the_key_file_the_file_and_the_dataset():
    with duckseal.connect(keys="keys.toml", dataset="dataset") as con:
        for table, count in (("'single.parquet'", 60), ("people", 60), ("mixed", 90)):
            assert con.execute(EVERYTHING.format(table)).fetchall() == rows_of(people(count))
    ok("keys", "new", "next", "--keys", "keys.toml")
    ok("keys", "rotate", "dataset", "--keys", "keys.toml", "--from", "main", "--to", "next")
    with duckseal.connect(keys="keys.toml", dataset="dataset") as con:
        assert con.execute(EVERYTHING.format("people")).fetchall() == rows_of(people(60))


def test_the_audit_log():
    records = [json.loads(line) for line in ok("owner", "log", "audit", "--json").splitlines()]
    assert [(record["event"], record.get("user")) for record in records] == [
        ("unlock", None),
        ("query", "ana"),
        ("refused", "ana"),
        ("lock", None),
    ]


def test_the_owners_folder_unlocks_todays_server_for_its_user(tmp_path):
    assert "locked or forgotten" in ok("owner", "status")
    server = Deployment(tmp_path, "native", "dataset", "keys.toml")
    shutil.rmtree(server.owner)
    server.owner.symlink_to(Path("owner").absolute())
    assert tomllib.loads(Path("owner/trust.toml").read_text())["mrenclave"] == MRENCLAVE
    with server.running():
        assert "dataset revision 3 and policy revision 1" in ok(*server.as_owner("unlock"))
        assert server.connect("ana").execute("SELECT sum(id) FROM people").fetchall() == [(sum(range(60)),)]


def test_the_results():
    before = Path("results/report.csv").read_text()
    Path("results/report.csv").unlink()
    ok("bench", "report", "results")
    assert Path("results/report.csv").read_text() == before


def test_the_settings():
    assert "Plan for a server" in ok("plan")


def with_todays_binaries(folder):
    """The released binaries are too large to keep, so the lock gets the hashes of this build's. The folder `released`
    has stand-ins for those that this build lacks."""
    Path("released.toml").write_text('data = "dataset"\nallocator = "jemalloc"')
    ok("build", "today", "--settings", "released.toml", "--unsigned")
    hashes = tomllib.loads(Path("today/duckseal.lock").read_text())["binaries"]
    head, _, tail = Path(folder, "duckseal.lock").read_text().partition("[binaries]")
    names = tomllib.loads(tail)
    Path("released").mkdir()
    for name in set(names) - set(hashes):
        Path("released", name).write_text(name)
        hashes[name] = file_hash(Path("released", name))
    head = re.sub("(?m)^mrenclave = .*", "", head)
    Path("old.lock").write_text(head + "[binaries]\n" + "".join(f'"{name}" = "{hashes[name]}"\n' for name in names))


@pytest.mark.gramine
@pytest.mark.parametrize(("folder", "startup"), [("deployment", "server.json"), ("shell", "init.sql")])
def test_a_lock_file_gives_the_manifest_that_it_gave(folder, startup):
    def without_hashes(path):
        return re.sub("[0-9a-f]{64}", "", path.read_text())

    with_todays_binaries(folder)
    ok("build", "again", "--lock", "old.lock", "--unsigned", "--binaries", "released")
    for name in ("duckdb.manifest", f"runtime/{startup}"):
        assert without_hashes(Path("again", name)) == without_hashes(Path(folder, name))


@pytest.mark.parametrize("folder", ["/etc", "/usr/lib/ssl", "//.duckseal/glibc-hwcaps", "/srv/../lib64"])
def test_an_old_lock_file_whose_data_could_be_loaded_as_code_is_refused(folder):
    lock = Path("deployment/duckseal.lock")
    lock.write_text(lock.read_text().replace("/srv/release1/dataset", folder))
    assert "could be loaded as code" in refused("owner", "expect", "--lock", lock)

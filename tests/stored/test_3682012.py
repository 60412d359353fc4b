"""All that the first release stored still opens whole. stored/3682012 was written by commit 3682012."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import duckseal
from duckseal.deploy.build.build_record import BuildRecord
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


@pytest.mark.parametrize(("table", "count"), [("people", 60), ("mixed", 90)])
def test_its_tables_without_ranges_or_history_are_changed_and_restored(table, count):
    def rows():
        with duckseal.connect(keys="keys.toml", dataset="dataset") as con:
            return con.execute(EVERYTHING.format(table)).fetchall()

    deleted = duckseal.delete("dataset", table, where="id >= 31", keys="keys.toml")
    duckseal.compact("dataset", keys="keys.toml")
    assert rows() == rows_of(people(31))
    duckseal.restore("dataset", table, revision=deleted.revision - 1, keys="keys.toml")
    assert rows() == rows_of(people(count))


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


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_releases_deployment_is_refused(version):
    record = Path("deployment/duckseal.lock")
    record.write_text(record.read_text().replace("version = 1", f"version = {version}"))
    Path("fleet.toml").write_text('listen = "127.0.0.1:1"\n[replicas.a]\naddress = "127.0.0.1:2"')
    for command in (["run"], ["fleet"], ["build", "again", "--lock", record], ["owner", "expect", "--lock", record]):
        assert "runs `duckseal build` again, from duckseal.toml" in refused(*command)
    assert not Path("again").exists()


@pytest.mark.gramine
def test_its_settings_build_again_in_its_folder_and_the_audit_log_stays():
    shutil.copytree("audit", "deployment/audit")
    records = ok("owner", "log", "audit", "--json")
    ok("build", "--unsigned")
    assert BuildRecord.load(Path("deployment/duckseal.lock")).plan.settings.folders == [Path("dataset").absolute()]
    assert json.loads(Path("deployment/runtime/server.json").read_text())["parties"][0]["dataset"] == "/.data"
    assert ok("owner", "log", "deployment/audit", "--json") == records

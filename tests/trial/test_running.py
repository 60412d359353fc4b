"""`duckseal try` from start to stop."""

import fcntl
import os
import pty
import signal
import stat
import subprocess
import termios
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from duckseal.attest import endpoint
from duckseal.attest.trust import Trust
from tests.harness.commands import DUCKSEAL, ok, refused
from tests.harness.trials import trying
from tests.harness.waiting import wait_until

PEOPLE = "id,email,city\n1,ana@example.com,Oslo\n2,bo@example.com,Lima\n"
FOLDER = Path("duckseal-try")
POLICY = FOLDER / "owner/policy.toml"


@pytest.fixture(autouse=True)
def people(in_tmp_path):
    Path("people.csv").write_text(PEOPLE)


def in_shell(line, sql):
    return subprocess.run(f'{line} -c "{sql}"', shell=True, capture_output=True, text=True, check=True).stdout


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def answers(trial, user, sql, rows):
    """A change ends a role's sessions, and keeps it out while its views load."""
    try:
        return trial.rows(user, sql) == rows
    except psycopg.Error:
        return False


@pytest.mark.needs("psql")
@pytest.mark.only_in("slow", runtime="native")
def test_each_printed_way_in_works_and_nothing_outlives_a_kill(runtime):
    with trying("people.csv", "--mask", "email", runtime=runtime) as trial:
        assert trial.rows("analyst", "SELECT email FROM people WHERE id = 1") == [("ana@example.com",)]
        [(number, pseudonym, city)] = trial.rows("masked", "FROM people WHERE id = 1")
        assert (number, len(bytes.fromhex(pseudonym)), city) == (1, 16, "Oslo")
        for label in ("built in", "psql"):
            assert pseudonym in in_shell(trial.way_in("masked", label), "FROM people")
        url, other = (urlsplit(trial.way_in(user, "URL")) for user in ("analyst", "masked"))
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(url.geturl().replace(url.password, other.password))
        assert ("There is no enclave" in trial.output) == (runtime != "sgx")
        assert stat.S_IMODE(FOLDER.stat().st_mode) == 0o700

        children = trial.children()
        assert children
        trial.process.kill()
        wait_until(lambda: all(map(is_gone, children)))
    with trying(runtime=runtime) as trial:
        assert trial.rows("masked", "SELECT email FROM people WHERE id = 1") == [(pseudonym,)]
    assert trial.process.returncode == 0
    assert "FROM people" in ok("owner", "log", "deployment/audit", cwd=FOLDER)
    assert "Removed masked" in ok("owner", "remove-user", "masked", cwd=FOLDER)


@pytest.mark.only_in("slow")
def test_changes_take_effect_while_it_runs_and_stay():
    with trying("people.csv", "--mask", "email") as trial:
        assert "already running" in refused("try")
        assert "already running" in refused("try", "people.csv", "--mask", "email")
        Path("more.csv").write_text("id,email,city\n3,cy@example.com,Oslo\n")
        ok("encrypt", "../more.csv", "data", "--table", "people", "--append", "--keys", "keys.toml", cwd=FOLDER)
        wait_until(lambda: answers(trial, "masked", "SELECT count(*) FROM people", [(3,)]))

        good = POLICY.read_text().replace('FROM "people"', 'FROM "people" WHERE id > 1')
        POLICY.write_text(good.replace("id > 1", "idd > 1"))
        assert "policy.toml, line" in trial.await_line("idd")
        POLICY.write_text(good)
        ok("owner", "add-user", "bo", "--role", "masked", cwd=FOLDER)
        trial.await_line("built in")
        wait_until(lambda: answers(trial, "bo", "SELECT min(id) FROM people", [(2,)]))
    assert "Stopped." in trial.output

    with trying("people.csv", "--mask", "email") as trial:
        assert "again, as you left it" in trial.output
        assert trial.rows("bo", "SELECT id FROM people") == [(2,), (3,)]
        address = trial.way_in("bo", "built in").partition("--server ")[2].split()[0]
        assert "not attested" in refused("sql", "--server", address, "-c", "SELECT 1", cwd=FOLDER / "owner/users/bo")
        with pytest.raises(endpoint.AnotherServer):  # As the trial's service treats whatever else takes its port.
            endpoint.attest(address, Trust(allow_unattested=True, only_instance="0" * 64))
    assert "No measurement is expected" in refused("owner", "serve", address, cwd=FOLDER)
    ok("owner", "expect", "--mrenclave", "ab" * 32, cwd=FOLDER)
    assert "real deployment" in refused("try", cwd=FOLDER)


def test_a_closed_terminal_ends_it_cleanly():
    ours, theirs = pty.openpty()

    def take_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    command, streams = [DUCKSEAL, "try", "people.csv", "--runtime", "native"], ("stdin", "stdout", "stderr")
    with subprocess.Popen(
        command, start_new_session=True, preexec_fn=take_terminal, **dict.fromkeys(streams, theirs)
    ) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
            assert any(b"Ctrl-C stops" in line for line in terminal)
        assert process.wait(60) == 0
    assert "1 instance that confirmed a lock or a stop" in ok("owner", "status", cwd=FOLDER)

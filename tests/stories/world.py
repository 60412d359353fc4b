"""The real dataset, owner and server of one story, and the checks that compare them with its model."""

import collections
import contextlib
import copy
import io
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import dict_row

import duckseal
from duckseal import cli
from duckseal.client import analyst
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from duckseal.owner import service_report
from duckseal.owner.folder import Owner
from tests.harness.dataset_storage import at, located, on_disk
from tests.harness.master_keys import write_keys
from tests.harness.options import IN_BUCKET
from tests.harness.owner_service import Service, is_cut_off
from tests.harness.servers import Deployment
from tests.harness.sparse_files import written_bytes
from tests.harness.waiting import wait_until
from tests.stories.model import STEADY, Model, computed_from, marks_in
from tests.stories.neighbour import Neighbour

STORY_KEYS = {f"{name}{number}": os.urandom(32) for name in ("footer", "pii", "finance") for number in range(100)}
# Runs a command, and dies as it is about to rename or remove a file, or to change a bucket, for the n-th time.
_DYING = """
import os, signal, sys
from duckseal import cli
from duckseal.storage.bucket import Bucket
left = int(sys.argv.pop(1))
def count(event, _):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.link", "bucket") and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
def counted(request):
    return lambda *arguments, **keywords: count("bucket", None) or request(*arguments, **keywords)
for name in ("put", "put_if", "copy", "delete"):
    setattr(Bucket, name, counted(getattr(Bucket, name)))
sys.exit(cli.main())
"""


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class World:
    def __init__(self, seed, runtime=None, has_service=False, read_folder=None):
        """`read_folder` gives the rows that another program finds in a table's folder."""
        self.read_folder = read_folder
        # Otherwise all is read from the files.
        self._has_stores = seed % 3 != 1
        self._is_clean_room, self.neighbour = seed % 5 in (1, 2), None
        self.rng, self.model, self.told = random.Random(seed), Model(), []
        write_keys("keys.toml", STORY_KEYS)
        self.server, self.service, self._runtime, self._has_service = None, None, runtime, has_service
        # The folders of administrators who have been removed.
        self.former_admins = []
        self.users, self._removed, self._greedy = {}, [], []
        # The tables that were last pushed to the folder `mirror`.
        self.mirrored = None
        # By table and by revision: the model's table, for as long as that has to be kept.
        self.past = collections.defaultdict(dict)
        # Connections outlive steps, as an analyst's do.
        self._sessions = {}

    # The owner's commands

    def _told(self, words):
        command = [*map(str, words), "--keys", "keys.toml"]
        self.told.append("  duckseal " + " ".join(command))
        return command

    def _run(self, words):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
            return cli.main(self._told(words)), errors.getvalue()

    def succeeds(self, *words):
        status, errors = self._run(words)
        assert status == 0, errors

    def is_refused(self, *words, naming):
        status, errors = self._run(words)
        assert status == 1 and naming in errors, errors

    def is_killed(self, *words):
        """Or it finishes first."""
        steps = self.rng.randrange(24 if IN_BUCKET else 12)
        command = [sys.executable, "-c", _DYING, str(steps), *self._told(words)]
        self.told[-1] += f"  # killed after {steps} steps"
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode in (0, -signal.SIGKILL), done.stderr

    def as_owner(self, *words):
        """Returns the status, and all that was printed."""
        self.told.append("  duckseal owner " + " ".join(map(str, words)))
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
            return cli.main(["owner", *map(str, words)]), output.getvalue()

    def owner_succeeds(self, *words):
        status, output = self.as_owner(*words)
        assert status == 0, output

    # The server

    def start_server(self):
        self.neighbour = Neighbour(self) if self._is_clean_room else None
        other = self.neighbour and self.neighbour.party
        self.server = Deployment(Path(), self._runtime, "set", "keys.toml", other=other)
        if self._has_stores:
            self.server.choose_resident()
        self._head = Path("owner/policy.toml").read_text().partition("[roles.")[0]
        self._write_policy()
        for role in self.model.roles:
            self.add_user(role)
        self.start_process()
        if self._has_service:
            self.service = Service(self.server)
            self.service.start()

    def start_process(self):
        self.server.start()
        if self.neighbour:
            self.neighbour.party.unlock()

    def health(self):
        return Owner(self.server.owner).health(self.server.address, self.server.trust)

    def add_user(self, role):
        """A removed user's name is not used again."""
        self.users[role] = f"{role}{len(self.told)}"
        self.server.add_user(self.users[role], role)
        shutil.copytree(f"owner/users/{self.users[role]}", f"analysts/{self.users[role]}")
        self._sessions.pop(role, contextlib.ExitStack()).close()

    def remove_user(self, role):
        """Returns whether that was by the command. Otherwise the owner deletes their entry."""
        self._removed.append(user := self.users[role])
        if by_command := self.rng.random() < 0.5:
            assert "1 server confirmed" in self.as_owner("remove-user", user)[1]
            assert role not in self._sessions or is_cut_off(self._sessions[role])
        else:
            self.server.remove_user(user)
        return by_command

    def _connect(self, user):
        access = analyst.attest(self.server.address, Path("analysts", user), self.server.trust)
        return access.connect(autocommit=True, row_factory=dict_row)

    def session_of(self, role):
        """The one that it already has, unless the server has ended that."""
        if role in self._sessions and is_cut_off(self._sessions[role]):
            assert role != STEADY, "a user whom nothing has touched was cut off"
            self._sessions.pop(role).close()
        if role not in self._sessions:
            self._sessions[role] = self._connect(self.users[role])
        return self._sessions[role]

    def open_greedy_connection(self, role):
        while len(self._greedy) > 5:
            self._greedy.pop(0).close()
        self._greedy.append(self._connect(self.users[role]))
        return self._greedy[-1]

    def expect_an_outage(self):
        self._sessions.pop(STEADY, contextlib.ExitStack()).close()

    def files_of(self, table):
        stored = catalog.load(located(Path("set").absolute()), KeyRing(Path("keys.toml")))[0].tables[table]
        return [next(Path("set", table).rglob(Path(file.path).name)) for file in stored.files]

    def _write_policy(self):
        path = Path("owner/policy.toml")
        _, start, users = path.read_text().partition("\n[users.")
        path.write_text(self._head + self.model.roles_as_toml() + start + users)

    def unlock(self):
        """Returns the status. The command waits for the service, if that runs, and for the views."""
        if self.service:
            wait_until(lambda: service_report.is_running(Path("owner")))
            wait_until(lambda: self.health().has_other_service)
        status, self._output = self.as_owner("unlock", self.server.address, *self.server.options)
        return status

    def give_to_server(self):
        self.model.settle()
        if self.neighbour:
            self.neighbour.follow_the_model()
        self._write_policy()
        assert self.unlock() == 0, self._output

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for session in (*self._sessions.values(), *self._greedy):
            session.close()
        if self.service is not None:
            self.service.stop()
            self.told.append(self.service.log)
        if self.server is not None:
            self.server.stop()
        print("\n".join(self.told))  # pytest shows it after a failure.

    # Checks

    def stored_tables(self, dataset="set", revision=None, resident=()):
        with duckseal.connect("keys.toml", dataset=at(dataset), revision=revision, resident=resident) as con:
            names = [name for (name,) in con.execute("SHOW TABLES").fetchall()]
            return {name: by_id(con.sql(f"FROM {name}").to_arrow_table().to_pylist()) for name in names}

    def expected_tables(self):
        return {name: by_id(table.shown()) for name, table in self.model.tables.items()}

    def _names(self, session):
        listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"
        return [row["table_name"] for row in session.execute(listed)]

    def _check_view(self, view, rows):
        wanted = by_id(row for row in self.model.tables[view.table].shown() if row["day"] == 1)
        assert [row["id"] for row in rows] == [row["id"] for row in wanted]
        allowed = self.model.first_columns[view.table] - {view.hidden}
        assert marks_in(rows) == marks_in([row.get(column) for row in wanted for column in allowed])
        for row, whole in zip(rows, wanted, strict=True):
            computed = computed_from(row["id"])
            assert computed.items() <= row.items() <= (whole | computed).items()

    def check_role(self, name, may_fail=None):
        """The table `may_fail`, and the views of it, give an error or all their rows."""
        role = self.model.roles[name]
        if not role.has_user:
            assert name not in self._sessions or is_cut_off(self._sessions[name])
            return
        session = self.session_of(name)
        assert set(self._names(session)) == self.model.whole_tables(role) | role.views.keys()
        for each in self._names(session):
            view = role.views.get(each)
            try:
                rows = by_id(session.execute(f"FROM {each}").fetchall())
            except psycopg.Error:
                if (view.table if view else each) != may_fail:
                    raise
                continue
            if view:
                self._check_view(view, rows)
            else:
                assert rows == by_id(self.model.tables[each].shown(role.keys))

    def _check_removed_users(self):
        for user in self._removed:
            with pytest.raises(duckseal.DucksealError, match="not in the policy"):
                self._connect(user)
        for folder in self.former_admins[-2:]:
            with pytest.raises(duckseal.DucksealError, match="has removed you"):
                Owner(folder).health(self.server.address, self.server.trust)

    def check_nothing_was_gained(self):
        """While the policy is not the model's. The other roles may have less than it says."""
        self._check_removed_users()
        if self.neighbour:
            self.neighbour.check_nothing_was_gained()
        self.check_role(STEADY)
        for name, role in self.model.roles.items():
            seen = []
            with contextlib.suppress(duckseal.DucksealError, psycopg.OperationalError):
                session = self.session_of(name)
                for each in self._names(session):
                    with contextlib.suppress(psycopg.Error):
                        seen += session.execute(f"FROM {each}").fetchall()
            assert marks_in(seen) <= (self.model.marks_for(role) if role.has_user else set())

    def forget_the_past(self, name):
        self.past.pop(name, None)

    def check_the_dataset(self):
        assert self.stored_tables() == self.expected_tables()
        if self._has_stores and self._runtime is None:
            assert self.stored_tables(resident="*") == self.expected_tables()
        revision = catalog.load(located(Path("set").absolute()), KeyRing(Path("keys.toml")))[0].revision
        for name, table in self.model.tables.items():
            self.past[name][revision] = copy.deepcopy(table)
        if self.read_folder is not None:
            with on_disk("set"):
                for name, rows in self.expected_tables().items():
                    assert by_id(self.read_folder(Path("set", name), self.model.tables[name].shown_columns)) == rows

    def check(self):
        self.check_the_dataset()
        self.give_to_server()
        self._check_removed_users()
        for name in self.model.roles:
            self.check_role(name)
        if self.neighbour:
            self.neighbour.check()

    def check_the_host(self):
        """At the end: all is whole, and nothing that the host has shows a marked value."""
        self.succeeds("vacuum", at("set"))
        self.succeeds("inspect", at("set"), "--verify")
        self.succeeds("push", at("set"), at("mirror"))
        self.succeeds("inspect", at("mirror"), "--verify")
        folders = [Path("set"), Path("mirror"), self.server.home / "audit", self.server.home / "spill"]
        with on_disk("set", "mirror"):
            assert files_in("mirror") == files_in("set")
            files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
            assert [path for path in files if marks_in(written_bytes(path))] == []

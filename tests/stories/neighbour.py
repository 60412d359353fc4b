"""The other party of a story whose server is a clean room, and the agreement that the two have."""

import contextlib

import psycopg
import pyarrow as pa
import pytest

import duckseal
from tests.harness import clean_room
from tests.harness.views import health
from tests.harness.waiting import wait_until

# Half of the ids that a story can have.
IDS = range(0, 200_000, 2)
SQL = """
[views]
shared = "SELECT id, day FROM home.{table} JOIN other.ids USING (id)"
[queries.days]
sql = "SELECT day, count(*) AS n FROM home.{table} t JOIN other.ids USING (id) GROUP BY 1 ORDER BY 1"
min_group = 2
unit = "t.id"
"""


class Neighbour:
    def __init__(self, world):
        self.party, self._world = clean_room.Party("other", {"ids": pa.table({"id": IDS})}), world
        # The table and the file of the one in force, and the files of those that the story's owner has withdrawn.
        self._agreed, self._withdrawn = None, []

    def _recipient(self):
        server = self._world.server
        return folder if (folder := server.folder / "rita").exists() else clean_room.new_identity(server, "rita")

    def agree(self, table):
        self.withdraw()
        home = self._world.server
        columns = {home: [f"{table}.id", f"{table}.day"], self.party: ["ids.id"]}
        name = f"deal{len(self._world.told)}"
        file = clean_room.draft(self._recipient(), columns, SQL.format(table=table), pinned=["other"], name=name)
        for party in (home, self.party):
            clean_room.approve(party, file)
        self.party.unlock()
        self._agreed = table, file

    def withdraw(self):
        if self._agreed:
            (_, file), self._agreed = self._agreed, None
            assert "1 server confirmed" in self._world.as_owner("withdraw", file)[1]
            self._withdrawn.append(file)

    def follow_the_model(self):
        if self._agreed and self._agreed[0] not in self._world.model.tables:
            self.withdraw()

    def check_nothing_was_gained(self):
        for file in self._withdrawn[-3:]:
            with pytest.raises(duckseal.DucksealError, match="waiting for home"):
                clean_room.as_recipient(self._world.server, file, self._recipient())

    def _results(self, file):
        with (
            contextlib.suppress(duckseal.DucksealError, psycopg.Error),
            clean_room.as_recipient(self._world.server, file, self._recipient()) as recipient,
        ):
            return [recipient.execute(query).fetchall() for query in ("FROM shared ORDER BY id", "FROM days()")]

    def check(self):
        """Whatever the story's owner has done, only a new process takes this party's keys."""
        assert health(self.party).state == "ready"
        with self.party.connect("own") as own:
            assert own.execute("SELECT count(*) FROM ids").fetchall() == [(len(IDS),)]
        self.check_nothing_was_gained()
        if self._agreed:
            table, file = self._agreed
            rows = self._world.model.tables[table].shown()
            shared = sorted((row["id"], row["day"]) for row in rows if row["id"] in IDS)
            days = [day for _, day in shared]
            counts = [(day, days.count(day)) for day in sorted(set(days)) if days.count(day) >= 2]
            wait_until(lambda: self._results(file) == [shared, counts])

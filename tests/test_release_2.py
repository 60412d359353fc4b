"""A server's lock file of version 2 still opens whole. fixtures/release-2 was written by commit bd30289."""

import re
from pathlib import Path

import pytest
from support import FIXTURES, ok, refused

from duckseal.deploy.lock import Lock

RELEASED = FIXTURES / "release-2/deployment"


def test_the_lock_file_loses_nothing():
    assert Lock.load(RELEASED / "duckseal.lock").text() == (RELEASED / "duckseal.lock").read_text()


def test_it_cannot_be_a_replica():
    Path("fleet.toml").write_text('listen = "127.0.0.1:5432"\n[replicas.a]\naddress = "127.0.0.1:5433"')
    assert "an earlier release built" in refused("fleet", RELEASED)


@pytest.mark.gramine
def test_the_lock_file_gives_the_manifest_that_it_gave():
    """The released binaries are too large to keep, so the lock gets the hashes of this build's."""

    def without_hashes(path):
        return re.sub("[0-9a-f]{64}", "", path.read_text())

    Path("duckseal.toml").write_text(
        f'data = "set"\nowner = "{FIXTURES}/release-1/owner/owner.crt"\nallocator = "jemalloc"'
    )
    ok("build", "today", "--unsigned")
    head = re.sub("(?m)^mrenclave = .*", "", (RELEASED / "duckseal.lock").read_text().partition("[binaries]")[0])
    Path("old.lock").write_text(head + "".join(Path("today/duckseal.lock").read_text().partition("[binaries]")[1:]))
    ok("build", "again", "--lock", "old.lock", "--unsigned")
    for name in ("duckdb.manifest", "runtime/server.json"):
        assert without_hashes(Path("again", name)) == without_hashes(RELEASED / name)
    assert "DUCKSEAL_LISTEN" in Path("today/duckdb.manifest").read_text()

"""The rules of docs/development.md that a compiler does not check."""

import hashlib
import re
import tomllib

from scripts.build import fetch_duckdb
from tests.harness.paths import ROOT

SOURCE = ROOT / "duckdb-ext"
# From the top. A folder may include those after it.
WITH_DUCKDB = [
    "server",
    "postgres",
    "custody",
    "roles",
    "attestation",
    "audit",
    "sql",
    "resident",
    "instance",
    "engine",
]
WITHOUT_DUCKDB = ["dataset", "parquet", "keys", "scratch", "gateway", "crypto", "base"]
LAYERS = [*WITH_DUCKDB, *WITHOUT_DUCKDB]


def includes_of(folder):
    text = "".join(path.read_text() for path in (SOURCE / folder).rglob("*.[ch]pp"))
    found = set(re.findall(r'#include "([^"]+)"', text))
    assert found
    return found


def test_a_folder_uses_only_those_below_it():
    for rank, folder in enumerate(LAYERS):
        assert not {name for name in includes_of(folder) if name.partition("/")[0] in LAYERS[:rank]}, folder


def test_only_the_engine_knows_duckdbs_internals():
    def users_of(prefix):
        return [folder for folder in LAYERS if any(name.startswith(prefix) for name in includes_of(folder))]

    assert users_of("duckdb/") == ["engine"]
    assert set(users_of("duckdb")) <= set(WITH_DUCKDB)


def test_the_packages_are_of_the_duckdb_that_the_assumptions_name():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {f"duckdb=={fetch_duckdb.VERSION}", f"duckdb-cli=={fetch_duckdb.VERSION}"} < set(dependencies)


def test_the_build_notices_a_change_under_an_assumption(tmp_path, monkeypatch):
    assert len(fetch_duckdb.REVIEWED) == fetch_duckdb.ASSUMPTIONS.count("// RESTS ON ") > 0
    reviewed = hashlib.sha256(b"reviewed").hexdigest()[:16]
    monkeypatch.setattr(fetch_duckdb, "REVIEWED", dict.fromkeys(["same", "changed", "gone"], reviewed))
    (tmp_path / "same").write_text("reviewed")
    (tmp_path / "changed").write_text("changed")
    assert [line.split()[0] for line in fetch_duckdb.changed_since_review(tmp_path)] == ["changed", "gone"]


def test_every_test_that_a_promise_names_exists():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    for path in (ROOT / "docs/threat-model.md", SOURCE / "engine/assumptions.hpp"):
        named = re.findall(r"\btest_\w+\b(?!\.py)", path.read_text())
        assert named
        assert [name for name in named if f"def {name}(" not in tests] == []

"""The rules of docs/development.md that a compiler does not check."""

import hashlib
import re
import tomllib
from collections import Counter

from scripts.build import fetch_duckdb
from tests.harness.paths import ROOT

SOURCE = ROOT / "duckdb-ext"
# From the top. A folder may include those after it. A name stands for all below it that has no line of its own.
LAYERS = [
    "server",
    "server/net",
    "server/pgwire",
    "server/dialect",
    "server/custody",
    "server/roles",
    "server/attestation",
    "server/audit",
    "shell",
    "binding",
    "stores",
    "engine",
    "core/dataset",
    "core/parquet",
    "core/keys",
    "core/kept",
    "core/scratch",
    "core/gateway",
    "core/crypto",
    "core/base",
]
# Each of these goes into a binary of its own, so none may include another.
APART = {"server", "shell", "binding"}
# Programs of their own, which no other folder uses.
PROGRAMS = {"fuzz", "guest", "probe", "start"}


def layer_of(name):
    return max((layer for layer in LAYERS if name.startswith(f"{layer}/")), key=len, default=None)


def top_of(name):
    return name.partition("/")[0]


def sources():
    texts = {str(path.relative_to(SOURCE)): path.read_text() for path in SOURCE.glob("*/**/*.[ch]pp")}
    return {name: text for name, text in texts.items() if top_of(name) not in PROGRAMS}


INCLUDES = {name: set(re.findall(r'#include "([^"]+)"', text)) for name, text in sources().items()}


def all_included_by(name):
    found, pending = set(), [name]
    while pending:
        new = INCLUDES.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def test_a_folder_uses_only_those_below_it():
    assert {layer_of(name) for name in INCLUDES} == set(LAYERS)
    for name, included in INCLUDES.items():
        above = LAYERS[: LAYERS.index(layer_of(name))]
        assert [other for other in included if layer_of(other) in above] == [], name
        assert {top_of(other) for other in included} & APART <= {top_of(name)}, name


def test_only_the_engine_and_the_parquet_writer_know_duckdbs_internals():
    def users_of(prefix):
        return {name for name in INCLUDES if any(other.startswith(prefix) for other in all_included_by(name))}

    assert {name for name in users_of("duckdb/") if top_of(name) != "engine"} == {"shell/parquet_writer.cpp"}
    assert {top_of(name) for name in users_of("duckdb")} == {"server", "shell", "stores", "engine"}


def test_no_two_headers_define_a_class_of_the_same_name():
    headers = [*SOURCE.rglob("*.hpp"), *(ROOT / "allocators").glob("*.hpp")]
    definition = re.compile(r"^(?:class|struct|enum class) (\w+)\b(?![;<]|::)", re.MULTILINE)
    counts = Counter(name for path in headers for name in definition.findall(path.read_text()))
    assert len(counts) > 100
    assert [name for name, count in counts.items() if count > 1] == []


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

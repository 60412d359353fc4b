"""Files that Apache's tests, Spark and pyarrow wrote give their recorded answers, in every runtime."""

import json

import pytest

from tests.harness.commands import ok
from tests.harness.master_keys import write_keys
from tests.harness.options import PUBLIC
from tests.harness.paths import FIXTURES


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def answers(runtime, folder, script):
    """One list of rows for each SELECT in the script."""
    output = ok(
        "sql", "--runtime", runtime, "--data", folder, "-no-init", "-bail", "-jsonlines", input="\n".join(script)
    )
    blocks = output.split("--next\n")[1:]
    return [[list(json.loads(line).values()) for line in block.splitlines()] for block in blocks]


def load(name, keys):
    path = write_keys(f"{name}.toml", {key_id: bytes.fromhex(key) for key_id, key in keys.items()})
    return f"SET VARIABLE loaded = (SELECT count(*) FROM duckseal_load_keys('{path}'));"


@pytest.mark.needs("public files")
def test_all_thirteen_apache_files(runtime):
    files, script = expected(PUBLIC / "apache")["files"], []
    for number, (name, case) in enumerate(files.items()):
        prefix = "" if case["aad_prefix_stored"] else case["aad_prefix"] or ""
        columns = ", ".join(f"to_json({aggregate}) AS c{i}" for i, aggregate in enumerate(case["aggregates"]))
        script += [load(number, case["keys"]), f"SET duckseal_aad_prefix = '{prefix}';"]
        script += [
            f"CREATE OR REPLACE TABLE t AS FROM '{PUBLIC}/apache/{name}';",
            ".print --next",
            f"SELECT {columns} FROM t;",
        ]
    results = answers(runtime, PUBLIC, script)
    assert len(results) == 13
    for (name, case), (row,) in zip(files.items(), results, strict=True):
        assert row == [
            pytest.approx(v, rel=1e-9) if isinstance(v, float) else v for v in case["aggregates"].values()
        ], name


@pytest.mark.parametrize("writer", ["spark", "pyarrow"])
def test_every_dataset_of(writer, runtime):
    recorded = expected(FIXTURES / writer)
    script, wanted = [load("masters", recorded["master_keys"])], []
    for name, case in recorded["fixtures"].items():
        for check in [case, *case.get("more_queries", [])]:
            query = check["query"].replace("{t}", f"'{FIXTURES}/{writer}/{case['path']}/**/*.parquet'")
            script += [".print --next", f"SELECT to_json(COLUMNS(*)) FROM ({query});"]
            wanted.append((name, check["result"]))
    assert len(wanted) >= len(recorded["fixtures"]) > 5
    for (name, result), rows in zip(wanted, answers(runtime, FIXTURES, script), strict=True):
        assert rows == result, name

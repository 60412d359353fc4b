"""Where the tests find their files."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
# What each release wrote, by its commit.
STORED = ROOT / "tests" / "stored"
# Other projects' test files, which are not ours to copy: Apache's Parquet files, and real SGX quotes.
PUBLIC = Path(os.environ.get("DUCKSEAL_FIXTURES") or ROOT.parent / "shared" / "fixtures").resolve()
JDBC_JAR = Path(os.environ.get("DUCKSEAL_TEST_JDBC", "/usr/share/java/postgresql.jar"))

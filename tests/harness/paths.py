"""Where the tests find their files."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
# What each release wrote, by its commit.
STORED = ROOT / "tests" / "stored"

"""What tests and scripts may import from each other."""

import re

from tests.harness.paths import ROOT


def importers(folder, module):
    """The files in the folder that import a module whose name matches."""
    paths = sorted((ROOT / folder).rglob("*.py"))
    assert paths
    return [path for path in paths if re.search(rf"(?m)^ *(from|import) {module}", path.read_text())]


def test_no_test_file_is_imported():
    assert importers("tests", r"tests[\w.]*(\.| import )test_") == []


def test_the_harness_imports_from_no_area():
    assert importers("tests/harness", r"tests\.(?!harness\b)") == []


def test_services_and_measurements_do_without_the_demos():
    assert importers("scripts/loopback", r"scripts\.(demos|measure)") == []
    assert importers("scripts/measure", r"scripts\.demos") == []

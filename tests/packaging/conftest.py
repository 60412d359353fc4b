"""What takes long to make, and is made once."""

import os
import subprocess

import pytest

from tests.harness.paths import ROOT
from tests.packaging.installs import install

# From before the tests get a home of their own. With another cache folder, the checkout would be compiled again.
USERS_ENVIRONMENT = dict(os.environ)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(["make", "wheel", f"DIST={folder}"], cwd=ROOT, env=USERS_ENVIRONMENT, check=True)
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="session")
def from_wheel(wheel, tmp_path_factory):
    """The `bin` folder of an installation in which nothing was compiled."""
    return install(tmp_path_factory.mktemp("venv"), "--only-binary=:all:", wheel)

"""What a test may need, and a machine may lack."""

import os
import shutil

import pytest

from tests.harness.paths import JDBC_JAR, PUBLIC

needs_public_files = pytest.mark.skipif(not PUBLIC.is_dir(), reason="no ../shared/fixtures and no $DUCKSEAL_FIXTURES")
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")
needs_jdbc = pytest.mark.skipif(
    not (shutil.which("javac") and JDBC_JAR.exists()), reason="needs a JDK and libpostgresql-jdbc-java"
)

unsanitized = pytest.mark.skipif(
    "DUCKSEAL_SANITIZED" in os.environ, reason="a sanitizer brings its own allocator, and terabytes of address space"
)

"""What the operator's commands do about slips, and without Gramine."""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from duckseal import cli
from duckseal.deploy.build import binaries
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.plan import host, settings
from duckseal.deploy.plan.planner import make_plan
from tests.harness.commands import ok, refused
from tests.stored.releases import enter_release


@pytest.mark.parametrize(
    "command",
    [
        "init --owner a --owner=b",
        "sql --keys a -c 'SELECT 1' --keys b",
        "owner init --folder owner --folder b",
        "owner expect --mrenclave a --mrenclave b",
    ],
)
def test_an_option_with_two_values_is_refused(command):
    assert "given twice, with different values" in refused(*shlex.split(command))
    assert list(Path().glob("[!.]*")) == []


def test_the_same_value_twice_and_a_list_are_taken():
    ok("init", "--settings", "s.toml", "--data", "a", "--settings", "./s.toml", "--data", "b")
    assert 'data = ["a", "b"]' in Path("s.toml").read_text()


def test_no_command_has_an_option_that_keeps_its_last_value():
    def actions(parser):
        for action in parser._actions:
            yield action
            for command in action.choices.values() if isinstance(action, argparse._SubParsersAction) else ():
                yield from actions(command)

    found = list(actions(cli._parser()))
    assert len(found) > 100
    assert [action.dest for action in found if isinstance(action, argparse._StoreAction)] == []


def test_without_gramine_a_build_points_to_what_works(tmp_path):
    enter_release("3682012", tmp_path)
    record = Path("deployment/duckseal.lock")
    plan = make_plan(settings.load(Path("duckseal.toml")), host.probe(with_gramine=False), runtime="direct", force=True)
    record.write_text(
        BuildRecord(plan, dict.fromkeys([*binaries.programs(plan), binaries.LIBOS], "0" * 64), "1.9", None).text()
    )
    for command in (["build"], ["build", "--unsigned"], ["owner", "expect", "--lock", record]):
        message = refused(*command, env=os.environ | {"PATH": str(tmp_path)})
        assert all(words in message for words in ("Install Gramine", "duckseal run duckseal.toml", "duckseal try"))


def test_a_query_waits_for_no_library_that_reads_or_writes_settings():
    code = (
        "import sys, duckseal.cli; duckseal.cli.main(['sql', '-c', 'SELECT 1']); "
        "print('loaded:', *{'pydantic', 'tomlkit'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], input="", capture_output=True, text=True, check=True)
    assert done.stdout.endswith("loaded:\n")

"""The lowest TCB evaluation that a folder accepts, which only rises."""

import json
import os
import shutil
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from duckseal.attest import minimum
from duckseal.attest.measurement import given_as
from duckseal.attest.trust import Trust, load_trust, save_trust
from duckseal.attest.verifiers import verify_quote
from duckseal.base.errors import DucksealError
from duckseal.owner.folder import Owner
from scripts.loopback.quoting_stand_in import StandIn
from tests.harness.commands import ok

MRENCLAVE, FILE = "ab" * 32, Path("ana/trust.toml")
EXPECTED = given_as(MRENCLAVE)


@pytest.fixture
def intel(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    FILE.parent.mkdir()
    save_trust(FILE.parent, Trust(EXPECTED))
    return StandIn(tmp_path)


def verify(intel, folder=FILE.parent, **given):
    trust = load_trust(Path(folder), Trust(collateral=intel.collateral, root_ca=intel.root, **given))
    return verify_quote(intel.quote(MRENCLAVE, b"key"), b"key", trust)


def attest(intel, evaluation, qe_evaluation=None, status="UpToDate", **given):
    intel.publish(status, evaluation=evaluation, qe_evaluation=qe_evaluation)
    return verify(intel, **given).evaluation


def saved(path=FILE):
    return tomllib.loads(Path(path).read_text()).get("min_evaluation")


def assert_18_is_refused(intel):
    with pytest.raises(DucksealError, match="evaluation 18, and the minimum has risen to 19"):
        attest(intel, 18)


@pytest.mark.parametrize("older", [(18, 18), (18, 19), (19, 18)])
def test_an_older_evaluation_is_refused_once_a_newer_was_seen(intel, older):
    assert (attest(intel, *older), saved()) == (18, 18)
    assert (attest(intel, 19), saved()) == (19, 19)
    shutil.rmtree("state")
    with pytest.raises(DucksealError, match=r"evaluation 18, and the minimum has risen to 19.*duckseal collateral"):
        attest(intel, *older)
    assert attest(intel, *older, only_locks=True) == 18
    assert saved() == 19


def test_it_rises_when_the_platform_is_refused_and_an_unpatched_host_goes_on_with_pins(intel):
    with pytest.raises(DucksealError, match="--allow-tcb OutOfDate"):
        attest(intel, 19, status="OutOfDate")
    assert_18_is_refused(intel)
    assert attest(intel, 19, status="OutOfDate", allow_tcb=("OutOfDate",), allow_advisories=("none",)) == 19


def test_a_number_that_is_not_signed_raises_nothing(intel):
    fields = json.loads(intel.collateral.read_text())
    for name in ("tcb_info", "qe_identity"):
        fields[name] = fields[name].replace('"tcbEvaluationDataNumber":1', '"tcbEvaluationDataNumber":99')
    intel.collateral.write_text(json.dumps(fields))
    with pytest.raises(DucksealError, match="does not verify"):
        verify(intel)
    assert minimum.load(FILE) == 0


def test_an_older_file_from_the_owner_does_not_lower_it(intel):
    older = FILE.read_text()
    attest(intel, 19)
    FILE.write_text(older)
    assert_18_is_refused(intel)


def test_expect_keeps_each_folders_minimum_and_hands_on_the_owners(intel):
    Owner.create(Path("owner"), Path("set").absolute(), Path("keys.toml").absolute())
    owner = Owner(Path("owner"))
    owner.expect(Trust(EXPECTED))
    behind, ahead = (owner.add_user(name, "analyst") for name in ("behind", "ahead"))
    attest(intel, 19, folder=owner.folder)
    attest(intel, 20, folder=ahead)
    shutil.rmtree("state")
    ok("owner", "expect", "--mrenclave", "cd" * 32)
    folders = (owner.folder, behind, ahead, owner.add_user("later", "analyst"))
    assert [saved(folder / "trust.toml") for folder in folders] == [19, 19, 20, 19]


def test_commands_at_once_lose_neither_the_highest_number_nor_a_setting(intel, monkeypatch):
    monkeypatch.setattr(minimum, "_raise_copy", lambda *_: True)  # The copy would hide a loss from trust.toml.
    together = threading.Barrier(8)

    def change(number):
        together.wait()
        if number % 8 == 0:
            save_trust(FILE.parent, Trust(given_as(f"{number:064}")))
        else:
            minimum.raise_to(FILE, number)

    with ThreadPoolExecutor(8) as pool:
        for first in range(8, 48, 8):
            list(pool.map(change, range(first, first + 8)))
            assert (saved(), load_trust(FILE.parent, Trust()).measurements) == (first + 7, given_as(f"{first:064}"))


def test_a_folder_that_cannot_be_written_attests_and_still_remembers(intel, monkeypatch, capsys):
    before = FILE.read_text()
    monkeypatch.setattr(os, "access", lambda *_: False)  # Modes do not stop root.
    assert attest(intel, 19) == 19
    assert (FILE.read_text(), capsys.readouterr().err) == (before, "")
    assert_18_is_refused(intel)
    monkeypatch.setenv("XDG_STATE_HOME", str(FILE.absolute()))
    assert attest(intel, 20) == 20
    assert "evaluation 20 could not be saved" in capsys.readouterr().err


def test_comments_and_a_link_are_kept(intel):
    shared = Path("shared.toml").absolute()
    shared.write_text(f'# From the owner.\nmin_evaluation = 3  # In May.\nmrenclave = "{MRENCLAVE}"', "utf-8-sig")
    FILE.unlink()
    FILE.symlink_to(shared)
    attest(intel, 19)
    assert shared.read_text() == f'# From the owner.\nmin_evaluation = 19  # In May.\nmrenclave = "{MRENCLAVE}"'


@pytest.mark.parametrize(
    "line", ['min_evaluation = "19"', "min_evaluation = -1", "min_evalution = 19", "platforms = []", 'platforms = "ab"']
)
def test_a_mistaken_rule_is_refused_but_holds_up_no_lock(intel, line):
    FILE.write_text(f"{FILE.read_text()}{line}\n")
    with pytest.raises(DucksealError, match=rf"trust.toml, line \d: .*{line.split()[0]}"):
        verify(intel)
    assert verify(intel, only_locks=True).status == "UpToDate"

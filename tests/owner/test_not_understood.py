"""A file or a server that is not understood is refused, and never makes a lock or a removal look done."""

import json
import shutil

import pytest

from duckseal.cli import main
from duckseal.owner import protocol
from duckseal.owner.machine_copy import MachineCopy
from tests.harness.commands import refused, run
from tests.harness.owner_service import as_owner, is_cut_off


def forget_on_this_machine(server):
    shutil.rmtree(MachineCopy.of_owner(server.owner).folder)


def test_a_state_that_is_refused_still_leads_to_its_instances(fresh):
    fresh.unlock()
    ana, other = fresh.connect("ana"), fresh.connect("other")
    forget_on_this_machine(fresh)
    state = json.loads((path := fresh.owner / "state.json").read_text())
    for entry in state["instances"].values():
        entry["colour"] = "red"
    path.write_text(json.dumps(state))
    assert "state.json is damaged" in as_owner(fresh, "status", command=refused)
    assert "missing or damaged files" in as_owner(fresh, "backup", "owner.zip", command=refused)
    assert "1 server confirmed" in as_owner(fresh, "remove-user", "other")
    assert (is_cut_off(other), is_cut_off(ana)) == (True, False)
    assert "Locked 1 instance" in as_owner(fresh, "lock", command=run).stdout
    assert is_cut_off(ana)


@pytest.mark.parametrize("is_known", [True, False])
def test_a_server_of_another_version_is_locked_but_confirms_nothing(fresh, monkeypatch, capsys, is_known):
    fresh.unlock()
    ana = fresh.connect("ana")
    if not is_known:  # As in a copy of the folder that is older than this instance.
        forget_on_this_machine(fresh)
        state = json.loads((path := fresh.owner / "state.json").read_text())
        (entry,) = state["instances"].values()
        path.write_text(json.dumps(state | {"instances": {"0" * 64: entry | {"has_keys": False}}}))
    monkeypatch.setattr(protocol, "VERSION", protocol.VERSION + 1)
    options = ["--folder", str(fresh.owner), *map(str, fresh.options)]
    assert (main(["owner", "remove-user", "ana", *options]), is_cut_off(ana)) == (1, False)
    assert "Use the same release" in capsys.readouterr().err
    assert (main(["owner", "lock", *options]), is_cut_off(ana)) == (1, True)
    assert "another version of the owner's protocol" in capsys.readouterr().err
    fresh.await_line("listening on")
    assert main(["owner", "lock", fresh.address, *options]) == 1


def test_a_lock_leaves_a_later_releases_record_on_this_machine(fresh):
    fresh.unlock()
    ana, record = fresh.connect("ana"), MachineCopy.of_owner(fresh.owner).folder / "revocations.json"
    record.write_text(later := '{"version": 2}')
    assert "Upgrade duckseal" in as_owner(fresh, "lock", command=run).stderr
    assert is_cut_off(ana)
    assert record.read_text() == later

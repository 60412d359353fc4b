"""Gramine ends an SGX enclave whose clock steps back."""

import dataclasses
import re
from pathlib import Path

from duckseal.deploy.build import systemd
from duckseal.deploy.plan import diagnosis, doctor, host
from duckseal.deploy.plan.planner import make_plan
from duckseal.deploy.plan.settings import ServerSettings, Settings
from tests.deploy.hosts import TWO_SOCKETS


def test_units_start_after_the_clock_is_set():
    plan = make_plan(Settings(data=[Path("/data")], server=ServerSettings({"": ""})), TWO_SOCKETS)
    replica = systemd.replica_unit(Path("/srv"), plan, Path("/srv/fleet.toml"), "a", native=False)
    for unit in (systemd.unit(Path("/srv"), plan), replica):
        assert "time-sync.target" in re.search(r"(?m)^After=(.*)", unit)[1].split()


def test_the_exit_is_explained_whatever_came_before():
    log = "Out of Memory Error\nerror: OCALL_GETTIME returned time value smaller than in the previous call"
    assert "clock stepped back" in diagnosis.diagnose(log, 1)


def test_the_doctor_sees_whether_anything_waits_for_the_clock():
    def check():
        found = host.probe(Path.cwd(), with_gramine=False).waits_for_clock
        checks = doctor.checks(dataclasses.replace(TWO_SOCKETS, waits_for_clock=found))
        return next(each for each in checks if each.name == "Clock")

    assert "unknown" in check().found
    Path("run/systemd/system").mkdir(parents=True)
    wanted = Path("etc/systemd/system/multi-user.target.wants")
    wanted.mkdir(parents=True)
    (wanted / "chrony.service").symlink_to("/lib/systemd/system/chrony.service")
    assert "chrony-wait" in check().fix
    (wanted / "chrony-wait.service").symlink_to("/lib/systemd/system/chrony-wait.service")
    assert check() == doctor.Check("Clock", "set before a server's unit starts")

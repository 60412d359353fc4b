"""Plans, the doctor's report and QEMU's command line, for described hosts that have the hardware."""

import dataclasses
import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import GIB
from duckseal.deploy.plan import doctor, host, runtimes, settings, summary, virtual_machines
from duckseal.deploy.plan.addresses import Address
from duckseal.deploy.plan.planner import make_plan
from duckseal.deploy.plan.settings import ServerSettings, Settings
from duckseal.deploy.plan.virtual_machines import Hypervisor
from duckseal.deploy.run.vm import qemu
from tests.deploy.hosts import TWO_SOCKETS


def with_hypervisor(**facts):
    return dataclasses.replace(TWO_SOCKETS, sgx=False, hypervisor=Hypervisor(**facts))


def plan_for(hardware):
    return make_plan(Settings([Path("/data")], server=ServerSettings({"": ""}, vm=hardware)), TWO_SOCKETS)


def test_a_machine_takes_most_of_one_node_whatever_its_epc():
    plan = plan_for("snp")
    assert (plan.settings.memory, plan.cpus, plan.settings.edmm) == (192 * GIB, list(range(16)), False)
    assert 198 * GIB < virtual_machines.memory_of_machine(plan.settings) < 200 * GIB
    described = summary.describe(plan)
    assert "EPYC-v4" in described and "Gramine" not in described and "enclave" not in described


@pytest.mark.parametrize(
    ("facts", "asked", "outcome"),
    [
        ({"in_qemu": ["tdx"], "in_kernel": ["tdx"], "has_kvm": True}, "auto", "^tdx$"),
        ({"in_qemu": ["tdx", "snp"], "in_kernel": ["snp"], "has_kvm": True}, "auto", "^vm$"),
        ({"in_qemu": [], "in_kernel": ["tdx"], "has_kvm": True}, "auto", "Install QEMU 10.1"),
        ({"in_qemu": ["tdx"], "in_kernel": ["tdx"]}, "auto", "may not open /dev/kvm"),
        ({"in_qemu": ["tdx"], "in_kernel": []}, "tdx", "offers no TDX to guests"),
        ({"in_qemu": ["snp"], "in_kernel": ["snp"], "has_kvm": True}, "snp", "Leave out --runtime"),
        ({}, "auto", "QEMU is not on PATH"),
    ],
)
def test_a_host_with_the_hardware_never_runs_without_it(facts, asked, outcome):
    with pytest.raises(DucksealError, match=outcome):
        raise DucksealError(runtimes.choose_for_vm(asked, "tdx", with_hypervisor(**facts)))


def test_the_doctor_knows_a_tdx_host_and_its_report_is_read_again(tmp_path):
    (tmp_path / "sys/module/kvm_intel/parameters").mkdir(parents=True)
    (tmp_path / "sys/module/kvm_intel/parameters/tdx").write_text("Y\n")
    assert host.probe(tmp_path, with_gramine=False, with_qemu=True).hypervisor.in_kernel == ["tdx"]
    described = with_hypervisor(in_qemu=[], in_kernel=["tdx"], has_kvm=True)
    fixes = {check.name: check.fix for check in doctor.checks(described) if check.fix}
    assert fixes.keys() == {"TDX host", "Quote service"}
    Path("host.json").write_text(doctor.as_json(described))
    assert host.Host.load(Path("host.json")) == described


def test_the_doctor_says_why_a_clouds_snp_machine_will_not_do():
    assert "does not cover the image" in doctor.as_text(dataclasses.replace(TWO_SOCKETS, confidential_vm="SEV-SNP"))


@pytest.mark.parametrize("hardware", ["tdx", "snp"])
def test_qemu_is_asked_for_a_confidential_guest_that_reaches_nothing(hardware):
    Path("cmdline").write_text("a b")
    placement = qemu.Placement(hardware, True, Address("0.0.0.0", 6000), 6001, Path("/spill,x/disk"))
    words = qemu.command(plan_for(hardware), Path(), placement, ExitStack())
    text = " ".join(words)
    assert "confidential-guest-support=guest" in text and "-accel kvm" in text and "restrict=on" in text
    assert ("tdx-guest" in text, "kernel-hashes=on" in text) == (hardware == "tdx", hardware == "snp")
    described = [json.loads(word) for word in words if word.startswith("{")]
    assert "/spill,x/disk" in [each.get("filename") for each in described]
    assert {each["iommu_platform"] for each in described if "virtio" in each.get("driver", "")} == {True}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('vm = "azure"', "tdx"),
        ('vm = "tdx"\ncpu_type = "EPYC-v4"', 'Only a server with vm = "snp"'),
        ('vm = "tdx"\nlisten = "[::1]:5433"', "only IPv4"),
        ('vm = "tdx"\nedmm = true', "for an enclave"),
        ('vm = "tdx"\nkind = "shell"', "Only a server"),
    ],
)
def test_settings_that_do_not_go_with_a_machine_are_refused(text, message):
    Path("owner.crt").write_text("-----BEGIN CERTIFICATE-----\nAA\n-----END CERTIFICATE-----\n")
    Path("duckseal.toml").write_text(f'data = "d"\nowner = "owner.crt"\n{text}\n')
    with pytest.raises(DucksealError, match=message):
        settings.load(Path("duckseal.toml"))

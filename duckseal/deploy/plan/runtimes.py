"""The ways to run DuckDB, and which of them a host has."""

from duckseal.base.errors import DucksealError
from duckseal.deploy.plan import gramine, virtual_machines
from duckseal.deploy.plan.host import Host

NAMES = ("native", "direct", "sgx")
# Gramine maps an enclave from this address up.
ENCLAVE_START = 65536


def device_fix(host: Host) -> str:
    if host.sgx_device == "missing":
        return (
            "/dev/sgx_enclave is missing, and Gramine opens no other device. Use the driver of Linux 5.11 or later; "
            "in a container, pass the device in under that name."
        )
    if host.sgx_device == "denied":
        return "You may not open /dev/sgx_enclave. Run `sudo usermod -aG sgx $USER` and log in again."
    return ""


def noexec_fix(host: Host) -> str:
    if not host.sgx_device_noexec:
        return ""
    return "/dev is mounted noexec, so no enclave can be mapped. Run `sudo mount -o remount,exec /dev`."


def mmap_min_addr_fix(host: Host) -> str:
    if host.mmap_min_addr <= ENCLAVE_START:
        return ""
    return f"vm.mmap_min_addr is above an enclave's first page. Run `sudo sysctl vm.mmap_min_addr={ENCLAVE_START}`."


def what_is_missing(runtime: str, host: Host) -> str | None:
    """Why the host cannot run `runtime`, and how to change that. None if it can."""
    if runtime == "native":
        return None
    missing = []
    if runtime == "sgx" and not host.sgx:
        missing.append("This CPU has no SGX, or the BIOS has it turned off. Use a machine with Intel SGX.")
    elif runtime == "sgx":
        missing += filter(None, (device_fix(host), noexec_fix(host), mmap_min_addr_fix(host)))
    if host.gramine is None:
        missing.append(f"Gramine is not on PATH. {gramine.HOW_TO_GET}")
    elif not host.gramine_glibc:
        missing.append(f"This Gramine was built without its glibc. {gramine.HOW_TO_GET}")
    return " ".join(missing) or None


def choose_for_vm(runtime: str, hardware: str, host: Host) -> str:
    """For a deployment that was built for that hardware."""
    if runtime == "native":
        return runtime
    if runtime == "auto":
        runtime = hardware if hardware in host.hypervisor.in_kernel else virtual_machines.ORDINARY
    if runtime not in (hardware, virtual_machines.ORDINARY):
        raise DucksealError(
            f'This deployment has vm = "{hardware}", so it runs in {hardware}, in {virtual_machines.ORDINARY} without '
            "that hardware, or in native without a machine. Leave out --runtime."
        )
    if missing := host.hypervisor.what_is_missing(runtime):
        raise DucksealError(f"The {runtime} runtime is not available. {missing}")
    return runtime


def choose(runtime: str, host: Host) -> str:
    """Resolves "auto" to the best runtime present, and refuses one that is not."""
    if runtime in virtual_machines.RUNTIMES:
        raise DucksealError(f'The {runtime} runtime needs an image. Set vm = "tdx" or "snp", and run `duckseal build`.')
    if runtime == "auto":
        if host.confidential_vm:  # Such a guest has no SGX, and Gramine would add nothing to it.
            return "native"
        return next(name for name in reversed(NAMES) if what_is_missing(name, host) is None)
    if missing := what_is_missing(runtime, host):
        raise DucksealError(f"The {runtime} runtime is not available. {missing}")
    return runtime

"""The three ways to run DuckDB, and which of them a host has."""

from duckseal.deploy import gramine
from duckseal.deploy.host import Host
from duckseal.errors import DucksealError

NAMES = ("native", "direct", "sgx")


def what_is_missing(runtime: str, host: Host) -> str | None:
    """Why the host cannot run `runtime`, and how to change that. None if it can."""
    if runtime == "native":
        return None
    missing = []
    if runtime == "sgx" and not host.sgx:
        missing.append("This CPU has no SGX, or the BIOS has it turned off. Use a machine with Intel SGX.")
    elif runtime == "sgx" and host.sgx_device == "missing":
        missing.append("/dev/sgx_enclave is missing. Use Linux 5.11 or later; in a container, pass the device in.")
    elif runtime == "sgx" and host.sgx_device == "denied":
        missing.append("You may not open /dev/sgx_enclave. Run `sudo usermod -aG sgx $USER` and log in again.")
    if host.gramine is None:
        missing.append(f"Gramine is not on PATH. {gramine.HOW_TO_GET}")
    elif not host.gramine_glibc:
        missing.append(f"This Gramine was built without its glibc. {gramine.HOW_TO_GET}")
    return " ".join(missing) or None


def choose(runtime: str, host: Host) -> str:
    """Resolves "auto" to the best runtime present, and refuses one that is not."""
    if runtime == "auto":
        if host.confidential_vm:  # The whole guest is already the protected domain.
            return "native"
        return next(name for name in reversed(NAMES) if what_is_missing(name, host) is None)
    if missing := what_is_missing(runtime, host):
        raise DucksealError(f"The {runtime} runtime is not available. {missing}")
    return runtime

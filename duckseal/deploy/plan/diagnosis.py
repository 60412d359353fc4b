"""What Gramine's messages mean for a deployment of ours."""

import re
import signal

# The first that matches wins.
FAILURES = {
    r"OCALL_GETTIME returned time value smaller": (
        "The host's clock stepped back, and Gramine ends an enclave at that. No data are harmed. Let the time service "
        "step the clock only at boot, and slew it afterwards. `duckseal doctor` says whether units wait for that step."
    ),
    r"Cannot open /dev/sgx": "The SGX device is missing or closed to you. `duckseal doctor` says which, and the fix.",
    r"Allocation of EPC|Permission denied on mapping enclave": (
        "The enclave could not be mapped. That is no lack of memory: /dev is mounted noexec, or vm.mmap_min_addr is "
        "too high. `duckseal doctor` says which, and the fix."
    ),
    r"AESM service": "The quoting service does not answer. Run `sudo systemctl start aesmd`, and check its PCCS.",
    r"EDMM feature was requested": "This host has no EDMM. Set edmm = false and build again.",
    r"no available TCS": "The enclave ran out of threads. Set threads in duckseal.toml, not in SQL, and build again.",
    r"Host injected malicious signal 2\b": (
        "The program had a segmentation fault. Without EDMM, Gramine cannot tell one from an attack, and words it so. "
        "Try the same with --runtime direct, and report it."
    ),
    r"(?i)out.of.memory|failed to allocate memory|bad_alloc|Cannot allocate memory": (
        "The enclave ran out of memory. Raise memory or lower threads in duckseal.toml, and build again; "
        "`duckseal sql` takes --memory."
    ),
    r"(?i)hash of|trusted file|Accessing file.*denied": (
        "A trusted file is not the one that was measured. Run `duckseal build` again."
    ),
    r"Initializing enclave failed": "The signature does not fit this Gramine or manifest. Run `duckseal build` again.",
}

BANNER_NOTE = (
    'Gramine\'s banner of "insecure configurations" is expected for sgx.allowed_files, which duckseal encrypts and '
    "authenticates itself, and for a shell's arguments. Any other line in it is a real warning."
)


def diagnose(log: str, status: int) -> str | None:
    """The cause and fix for what Gramine logged before it ended with `status`."""
    for pattern, advice in FAILURES.items():
        if re.search(pattern, log):
            return advice
    if status == 128 + signal.SIGKILL:
        return "It was killed. If you did not do that, the host ran out of memory: lower memory and build again."
    return None


def explain(line: str) -> str | None:
    """A note to follow one line of Gramine's log."""
    return BANNER_NOTE if "this configuration must not be used in production" in line else None

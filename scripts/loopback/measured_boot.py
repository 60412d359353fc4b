"""A software TPM for an emulated guest, from which its boot's measurements are read. It needs swtpm.

The firmware, the stub and the kernel send a TPM the events that they would send TDX's registers.
"""

import re
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest.measurement import TDX, Measurement
from duckseal.base.processes import die_with_parent
from duckseal.deploy.build.vm import registers

# TPM2_PCR_Extend, and the sizes of its digests by their algorithms.
_EXTEND, _SHA384 = 0x182, 0x0C
_DIGEST_SIZES = {0x04: 20, 0x0B: 32, _SHA384: 48, 0x0D: 64}
_SEPARATOR = registers.firmware_events(b"", b"", b"")[1]


def _sha384_in(command: bytes) -> bytes:
    """After the header and the PCR come the authorisation, a count, and each bank's digest."""
    rest = command[18 + int.from_bytes(command[14:18]) + 4 :]
    while (algorithm := int.from_bytes(rest[:2])) != _SHA384:
        rest = rest[2 + _DIGEST_SIZES[algorithm] :]
    return rest[2:50]


@dataclass(frozen=True)
class SoftwareTpm:
    folder: Path

    @property
    def for_qemu(self) -> list[str]:
        socket = ["-chardev", f"socket,id=tpm-socket,path={self.folder / 'socket'}"]
        return [*socket, "-tpmdev", "emulator,id=tpm,chardev=tpm-socket", "-device", "tpm-tis,tpmdev=tpm,ppi=off"]

    def events(self) -> list[tuple[int, bytes]]:
        """Each PCR's number and SHA-384, from the commands that swtpm has logged."""
        dumps = re.findall(r"SWTPM_IO_Read: length \d+\n((?: +[0-9A-F]{2}(?: [0-9A-F]{2})* *\n)+)", self._log())
        commands = [bytes.fromhex(dump) for dump in dumps]
        extends = [command for command in commands if struct.unpack_from(">I", command, 6)[0] == _EXTEND]
        return [(int.from_bytes(command[10:14]), _sha384_in(command)) for command in extends]

    def _log(self) -> str:
        return (self.folder / "log").read_text()

    def as_tdx(self) -> Measurement:
        """UEFI maps PCRs 2 to 6 to RTMR1, which gets one separator for all five, and 8 to 15 to RTMR2."""
        events = self.events()
        first = [digest for pcr, digest in events if 2 <= pcr <= 6 and (pcr == 4 or digest != _SEPARATOR)]
        second = [digest for pcr, digest in events if 8 <= pcr <= 15]
        return Measurement.of(TDX, registers.extended(first), registers.extended(second))


@contextmanager
def software_tpm() -> Iterator[SoftwareTpm]:
    """For one boot."""
    with tempfile.TemporaryDirectory(prefix="tpm-") as name:
        command = ["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={name}", "--log", f"file={name}/log,level=20"]
        command += ["--ctrl", f"type=unixio,path={name}/socket"]
        with subprocess.Popen(command, preexec_fn=die_with_parent) as process:
            try:
                while process.poll() is None and not Path(name, "socket").exists():
                    time.sleep(0.01)
                yield SoftwareTpm(Path(name))
            finally:
                process.kill()

"""What a build determines of a server's report, for each kind of hardware."""

import re
from dataclasses import dataclass
from typing import Self

from duckseal.base.errors import DucksealError

SGX, TDX, SNP = "sgx", "tdx", "snp"
HARDWARE_NAMES = {SGX: "SGX", TDX: "TDX", SNP: "SEV-SNP"}
SHA384 = "[0-9a-f]{96}"
# MRENCLAVE; RTMR1 and RTMR2; the launch digest.
_FORMS = {SGX: "[0-9a-f]{64}", TDX: f"{SHA384}:{SHA384}", SNP: SHA384}


@dataclass(frozen=True)
class Measurement:
    hardware: str
    # In hex, with colons between them.
    digests: str

    @classmethod
    def of(cls, hardware: str, *digests: bytes) -> Self:
        return cls(hardware, ":".join(digest.hex() for digest in digests))

    @classmethod
    def parse(cls, text: str) -> Self:
        hardware, _, digests = text.lower().partition(":") if ":" in text else (SGX, "", text.lower())
        if hardware not in _FORMS or not re.fullmatch(_FORMS[hardware], digests):
            raise DucksealError(
                "An MRENCLAVE is 64 hex digits, and a virtual machine's measurement starts with tdx: or snp:. Write it "
                "as `duckseal build` prints it."
            )
        return cls(hardware, digests)

    @property
    def name(self) -> str:
        return "MRENCLAVE" if self.hardware == SGX else "measurement"

    def __str__(self) -> str:
        return self.digests if self.hardware == SGX else f"{self.hardware}:{self.digests}"


def given_as(text: str | None) -> tuple[Measurement, ...]:
    """For an option that may be left out."""
    return () if text is None else (Measurement.parse(text),)

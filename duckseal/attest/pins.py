"""What an owner must say of a virtual machine's platform, since no build and no maker's collateral does."""

import re
from dataclasses import dataclass
from typing import Self

from duckseal.attest.measurement import SHA384
from duckseal.base.errors import DucksealError

# The parts of an AMD processor's TCB version, by their places in its 8 bytes.
_PARTS_BEFORE_TURIN = {"bootloader": 0, "tee": 1, "snp": 6, "microcode": 7}
AMD_TCB_PARTS = {
    "Milan": _PARTS_BEFORE_TURIN,
    "Genoa": _PARTS_BEFORE_TURIN,
    "Turin": {"fmc": 0, "bootloader": 1, "tee": 2, "snp": 3, "microcode": 7},
}


def check_firmware(text: str) -> str:
    """A TDX machine's MRTD and RTMR0."""
    if not re.fullmatch(f"{SHA384}:{SHA384}", text.strip().lower()):
        raise DucksealError("A TDX firmware is written as MRTD:RTMR0, each of 96 hex digits.")
    return text.strip().lower()


@dataclass(frozen=True)
class AmdTcb:
    """The versions of a processor's firmware. Their numbers mean something within one product only."""

    product: str
    # In the order of AMD_TCB_PARTS.
    versions: tuple[int, ...]

    @classmethod
    def from_report(cls, product: str, field: bytes) -> Self:
        return cls(product, tuple(field[place] for place in AMD_TCB_PARTS[product].values()))

    @classmethod
    def parse(cls, text: str) -> Self:
        product, _, rest = "".join(text.split()).partition(":")
        parts = AMD_TCB_PARTS.get(product.capitalize(), {})
        pairs = [pair.partition("=") for pair in rest.lower().split(",")]
        given = {name: int(number) for name, _, number in pairs if re.fullmatch("[0-9]{1,3}", number)}
        if not parts or len(pairs) != len(parts) or given.keys() != parts.keys() or max(given.values()) > 255:
            raise DucksealError(
                "A least TCB is Milan, Genoa or Turin with each of its versions, from 0 to 255, as in "
                "Milan:bootloader=N,tee=N,snp=N,microcode=N. Turin also has fmc=N."
            )
        return cls(product.capitalize(), tuple(given[name] for name in parts))

    @property
    def by_part(self) -> dict[str, int]:
        return dict(zip(AMD_TCB_PARTS[self.product], self.versions, strict=True))

    def is_at_least(self, least: Self) -> bool:
        return all(own >= wanted for own, wanted in zip(self.versions, least.versions, strict=True))

    def __str__(self) -> str:
        return f"{self.product}:{','.join(f'{name}={version}' for name, version in self.by_part.items())}"

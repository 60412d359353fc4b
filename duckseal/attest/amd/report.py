"""The fields of an ATTESTATION_REPORT, as AMD's SEV Secure Nested Paging Firmware ABI Specification lays them out."""

from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

SIZE = 0x4A0
_SIGNED_SIZE, _NUMBER_SIZE = 0x2A0, 72
KNOWN_VERSIONS = range(2, 6)
ECDSA_P384 = 1
_MIGRATION_AGENT_BIT, _DEBUG_BIT = 18, 19
# By the processor's family and the upper half of its model. Siena and Bergamo have Genoa's certificates.
_PRODUCTS = {
    (0x19, 0x0): "Milan",
    (0x19, 0x1): "Genoa",
    (0x19, 0xA): "Genoa",
    (0x1A, 0x0): "Turin",
    (0x1A, 0x1): "Turin",
}


@dataclass(frozen=True)
class SnpReport:
    """Nothing in it is verified."""

    raw: bytes

    def _field(self, offset: int, size: int) -> bytes:
        return self.raw[offset : offset + size]

    def _number(self, offset: int, size: int = 4) -> int:
        return int.from_bytes(self._field(offset, size), "little")

    @property
    def version(self) -> int:
        return self._number(0x00)

    @property
    def allows_debugging(self) -> bool:
        return bool(self._number(0x08) >> _DEBUG_BIT & 1)

    @property
    def allows_migration_agent(self) -> bool:
        return bool(self._number(0x08) >> _MIGRATION_AGENT_BIT & 1)

    @property
    def vmpl(self) -> int:
        return self._number(0x30)

    @property
    def signature_algorithm(self) -> int:
        return self._number(0x34)

    @property
    def is_signed_by_chip(self) -> bool:
        """With its VCEK, and not with a VLEK, which a cloud has for all its machines."""
        return self._number(0x48) >> 2 & 7 == 0

    @property
    def report_data(self) -> bytes:
        return self._field(0x50, 64)

    @property
    def measurement(self) -> bytes:
        return self._field(0x90, 48)

    @property
    def reported_tcb(self) -> bytes:
        """The one that the signing key is derived from."""
        return self._field(0x180, 8)

    @property
    def other_tcbs(self) -> list[bytes]:
        """The current one, the one below which the firmware cannot be rolled back, and the one at the launch."""
        return [self._field(offset, 8) for offset in (0x38, 0x1E0, 0x1F0)]

    @property
    def product(self) -> str | None:
        """Version 2 does not say."""
        return _PRODUCTS.get((self.raw[0x188], self.raw[0x189] >> 4))

    def chip_id(self, product: str) -> bytes:
        return self._field(0x1A0, 8 if product == "Turin" else 64)

    @property
    def signed(self) -> bytes:
        return self.raw[:_SIGNED_SIZE]

    @property
    def signature(self) -> bytes:
        """As DER. It is empty, and so fails, if anything follows its two numbers."""
        r, s = (self._number(_SIGNED_SIZE + rank * _NUMBER_SIZE, _NUMBER_SIZE) for rank in range(2))
        return b"" if any(self.raw[_SIGNED_SIZE + 2 * _NUMBER_SIZE :]) else encode_dss_signature(r, s)

"""UEFI programs, which are in Microsoft's PE format: adding sections to one, and the digest that firmware measures."""

import hashlib
import struct
from collections.abc import Mapping
from dataclasses import dataclass

# Its name, its size and address in memory, its size and offset in the file, and its flags.
_SECTION = struct.Struct("<8sIIII12xI")
_READ_ONLY_DATA = 0x40000040
# Offsets from the PE signature.
_SECTION_COUNT, _OPTIONAL_HEADER_SIZE, _OPTIONAL_HEADER = 6, 20, 24
_SECTION_ALIGNMENT, _FILE_ALIGNMENT, _IMAGE_SIZE, _HEADERS_SIZE, _CHECKSUM = 56, 60, 80, 84, 88
_CERTIFICATES, _CERTIFICATES_SIZE = 168, 172


@dataclass(frozen=True)
class _Section:
    name: bytes
    size: int
    address: int
    size_in_file: int
    offset: int
    flags: int


def _aligned(size: int, alignment: int) -> int:
    return size + -size % alignment


class UefiProgram:
    """It has no signature, and so no certificate table."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._start = int.from_bytes(content[0x3C:0x40], "little")
        self._table = self._start + _OPTIONAL_HEADER + self._field(_OPTIONAL_HEADER_SIZE, 2)
        table = content[self._table :][: self._field(_SECTION_COUNT, 2) * _SECTION.size]
        self._sections = [_Section(*fields) for fields in _SECTION.iter_unpack(table)]
        assert self._field(_CERTIFICATES_SIZE) == 0

    def _field(self, offset: int, size: int = 4) -> int:
        return int.from_bytes(self.content[self._start + offset : self._start + offset + size], "little")

    def section(self, name: str) -> bytes | None:
        found = (each for each in self._sections if each.name.rstrip(b"\0") == name.encode())
        return next((self.content[each.offset : each.offset + each.size] for each in found), None)

    def with_sections(self, added: Mapping[str, bytes]) -> "UefiProgram":
        in_memory, in_file = self._field(_SECTION_ALIGNMENT), self._field(_FILE_ALIGNMENT)
        count, address = len(self._sections), _aligned(self._field(_IMAGE_SIZE), in_memory)
        assert self._table + (count + len(added)) * _SECTION.size <= self._field(_HEADERS_SIZE)
        program = bytearray(self.content.ljust(_aligned(len(self.content), in_file), b"\0"))
        for name, content in added.items():
            stored = content.ljust(_aligned(len(content), in_file), b"\0")
            fields = (name.encode(), len(content), address, len(stored), len(program), _READ_ONLY_DATA)
            _SECTION.pack_into(program, self._table + count * _SECTION.size, *fields)
            program += stored
            count, address = count + 1, _aligned(address + len(content), in_memory)
        struct.pack_into("<H", program, self._start + _SECTION_COUNT, count)
        struct.pack_into("<I", program, self._start + _IMAGE_SIZE, address)
        struct.pack_into("<I", program, self._start + _CHECKSUM, 0)
        return UefiProgram(bytes(program))

    def authenticode(self) -> bytes:
        """SHA-384 of its headers but for two fields, its sections in the file's order, and whatever follows."""
        content, headers_size = memoryview(self.content), self._field(_HEADERS_SIZE)
        checksum, certificates = self._start + _CHECKSUM, self._start + _CERTIFICATES
        parts = [content[:checksum], content[checksum + 4 : certificates], content[certificates + 8 : headers_size]]
        sections = sorted(self._sections, key=lambda section: section.offset)
        parts += [content[each.offset : each.offset + each.size_in_file] for each in sections]
        parts.append(content[headers_size + sum(each.size_in_file for each in sections) :])
        return hashlib.sha384(b"".join(parts)).digest()

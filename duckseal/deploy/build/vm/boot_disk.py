"""A disk with one partition, whose one file is the program that UEFI starts. The same program gives the same bytes."""

import math
import struct
import uuid
import zlib
from dataclasses import dataclass

_SECTOR, _SECTORS_IN_CLUSTER = 512, 8
_CLUSTER = _SECTOR * _SECTORS_IN_CLUSTER
# A FAT has 16-bit entries by its number of clusters alone.
_FEWEST_CLUSTERS, _MOST_CLUSTERS = 4096, 65_500
_FIRST_CLUSTER, _END_OF_CHAIN = 2, 0xFFFF
_ROOT_ENTRIES, _FOLDER, _FILE = 512, 0x10, 0x20
_FIRST_OF_1980 = 0x21
_PARTITION_START, _ENTRY_SIZE, _ENTRIES = 2048, 128, 128
_TABLE_SECTORS = _ENTRY_SIZE * _ENTRIES // _SECTOR
_EFI_SYSTEM_PARTITION = uuid.UUID("c12a7328-f81f-11d2-ba4b-00a0c93ec93b")
_DISK_ID = uuid.UUID("6475636b-7365-416c-8000-000000000001")
_PARTITION_ID = uuid.UUID("6475636b-7365-416c-8000-000000000002")


@dataclass(frozen=True)
class BootDisk:
    content: bytes
    # The UEFI_GPT_DATA that firmware measures: the table's header, the number of partitions, and their entries.
    measured_table: bytes


def _entry(name: bytes, attribute: int, cluster: int, size: int = 0) -> bytes:
    return struct.pack("<11sB12xHHI", name.ljust(11), attribute, _FIRST_OF_1980, cluster, size)


def _folder(own_cluster: int, parents_cluster: int, child: bytes) -> bytes:
    return (_entry(b".", _FOLDER, own_cluster) + _entry(b"..", _FOLDER, parents_cluster) + child).ljust(_CLUSTER, b"\0")


def _fat16(program: bytes) -> bytes:
    """With the file EFI/BOOT/BOOTX64.EFI."""
    efi, boot, first = range(_FIRST_CLUSTER, _FIRST_CLUSTER + 3)
    end = first + math.ceil(len(program) / _CLUSTER)
    clusters = max(end - _FIRST_CLUSTER, _FEWEST_CLUSTERS)
    assert clusters <= _MOST_CLUSTERS
    chains = [0xFFF8, _END_OF_CHAIN, _END_OF_CHAIN, _END_OF_CHAIN, *range(first + 1, end), _END_OF_CHAIN]
    table_sectors = math.ceil(2 * (_FIRST_CLUSTER + clusters) / _SECTOR)
    table = struct.pack(f"<{len(chains)}H", *chains).ljust(table_sectors * _SECTOR, b"\0")
    root = _entry(b"EFI", _FOLDER, efi).ljust(32 * _ROOT_ENTRIES, b"\0")
    data = _folder(efi, 0, _entry(b"BOOT", _FOLDER, boot))
    data += _folder(boot, efi, _entry(b"BOOTX64 EFI", _FILE, first, len(program))) + program
    body = 2 * table + root + data.ljust(clusters * _CLUSTER, b"\0")

    head = b"\xeb\x3c\x90DUCKSEAL" + struct.pack("<HBHBHH", _SECTOR, _SECTORS_IN_CLUSTER, 1, 2, _ROOT_ENTRIES, 0)
    head += struct.pack("<BHHHII", 0xF8, table_sectors, 32, 64, _PARTITION_START, 1 + len(body) // _SECTOR)
    head += struct.pack("<BxBI11s8s", 0x80, 0x29, 0, b"NO NAME    ", b"FAT16   ")
    return head.ljust(_SECTOR - 2, b"\0") + b"\x55\xaa" + body


def _gpt_header(own: int, other: int, table_at: int, table: bytes) -> bytes:
    usable = (2 + _TABLE_SECTORS, max(own, other) - _TABLE_SECTORS - 1)
    rest = struct.pack("<4xQQQQ16s", own, other, *usable, _DISK_ID.bytes_le)
    rest += struct.pack("<QIII", table_at, _ENTRIES, _ENTRY_SIZE, zlib.crc32(table))
    start = b"EFI PART" + struct.pack("<II", 0x10000, 20 + len(rest))
    return start + struct.pack("<I", zlib.crc32(start + bytes(4) + rest)) + rest


def make(program: bytes) -> BootDisk:
    partition = _fat16(program)
    end = _PARTITION_START + len(partition) // _SECTOR
    last = end + _TABLE_SECTORS
    entry = _EFI_SYSTEM_PARTITION.bytes_le + _PARTITION_ID.bytes_le + struct.pack("<QQ", _PARTITION_START, end - 1)
    entry = entry.ljust(_ENTRY_SIZE, b"\0")
    table = entry.ljust(_TABLE_SECTORS * _SECTOR, b"\0")
    header = _gpt_header(1, last, 2, table)
    protective = (
        bytes(446) + struct.pack("<B3sB3sII", 0, b"\0\2\0", 0xEE, b"\xff" * 3, 1, last) + bytes(48) + b"\x55\xaa"
    )
    start = (protective + header.ljust(_SECTOR, b"\0") + table).ljust(_PARTITION_START * _SECTOR, b"\0")
    backup = table + _gpt_header(last, 1, end, table).ljust(_SECTOR, b"\0")
    return BootDisk(start + partition + backup, header + struct.pack("<Q", 1) + entry)

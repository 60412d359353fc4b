"""The Debian packages that an image takes files from. They are unpacked, and never installed.

A change of a pin changes every measurement. The stub's version also decides what TDX measures: see registers.py.
"""

import io
import os
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.deploy.build.build_record import file_hash

# A folder of the packages, for a machine without a network.
PACKAGES_VARIABLE = "DUCKSEAL_DEBIAN_PACKAGES"
# The first drops a version once a newer one is out, and the second keeps all.
SOURCES = ("https://deb.debian.org/debian", "https://snapshot.debian.org/archive/debian/20270104T000000Z")
_SECONDS = 60
_AR_SIGNATURE_SIZE, _AR_HEADER_SIZE = 8, 60


@dataclass(frozen=True)
class Package:
    # Below pool/main.
    path: str
    sha256: str
    # A pattern for the names of the files to take.
    wanted: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name


KERNEL = Package(
    "l/linux/linux-image-6.12.117+deb13-cloud-amd64-unsigned_6.12.117-1_amd64.deb",
    "4113a615a1f1535ed4356ca03d428c74536b00f6ccb58e049a2ffd6a1cb3f1ad",
    r"vmlinuz-.*|.*\.ko\.xz",
)
LIBRARIES = (
    Package(
        "g/glibc/libc6_2.41-12+deb13u5_amd64.deb",
        "b59b0625cd1a791375d40dab23a4d5d3d0641e3d0a773501becdc3725b7f99cf",
        r"(ld-linux-x86-64|libc|libm|libdl|libpthread|librt)\.so\.\d",
    ),
    Package(
        "g/gcc-14/libstdc++6_14.2.0-19_amd64.deb",
        "ab1fa05837aa7a92aae748fd07a18a35f7d18bb4a71c4724fe2bbf0e32089de0",
        r"libstdc\+\+\.so\.[\d.]+",
    ),
    Package(
        "g/gcc-14/libgcc-s1_14.2.0-19_amd64.deb",
        "3c71917b490d1a17aed43196a2787a256ecf060526cdb20216a74bedc061b150",
        r"libgcc_s\.so\.1",
    ),
)
STUB = Package(
    "s/systemd/systemd-boot-efi_257.13-1~deb13u1_amd64.deb",
    "390ecdcef9bbb753f51bb6d8f696bdae2f1dbedde7239c49ccb2512f137a8933",
    r"linuxx64\.efi\.stub",
)
TDX_FIRMWARE = Package(
    "e/edk2/ovmf_2025.02-8+deb13u1_all.deb",
    "78e0d54df11fc77406cb7a0bc9a39e5bca6d1cbe06556b91d9a73491c52decdf",
    r"OVMF\.fd",
)
# It boots only the kernel, initrd and arguments whose hashes are in the launch digest.
SNP_FIRMWARE = Package(
    "e/edk2/ovmf-amdsev_2026.08+ds-2_all.deb",
    "92c9b6d15e4eeb371938c3f99080c1a8fc057dfd6bc0509d37f8b615e9edebfb",
    r"OVMF\.amdsev\.fd",
)
ALL = (KERNEL, *LIBRARIES, STUB, TDX_FIRMWARE, SNP_FIRMWARE)


def _download(package: Package, target: Path) -> None:
    import requests

    problems = []
    for source in SOURCES:
        try:
            response = requests.get(f"{source}/pool/main/{package.path}", timeout=_SECONDS)
            response.raise_for_status()
        except requests.RequestException as error:
            answer = error.response
            problems.append(f"{source} {'cannot be reached' if answer is None else f'answers {answer.status_code}'}")
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        durable.write_file(target, response.content)
        return
    raise DucksealError(
        f"{package.name} could not be downloaded: {', and '.join(problems)}. Check the network, or put the packages in "
        f"a folder and name it in {PACKAGES_VARIABLE}."
    )


def folder() -> Path:
    return Path(os.environ.get(PACKAGES_VARIABLE) or durable.cache_folder() / "debian")


def archive_of(package: Package) -> Path:
    """Its hash is checked at each use."""
    path = folder() / package.name
    if not os.environ.get(PACKAGES_VARIABLE) and not (path.is_file() and file_hash(path) == package.sha256):
        _download(package, path)
    if not path.is_file() or file_hash(path) != package.sha256:
        raise DucksealError(f"{path} is missing, or is not the pinned package. Get Debian's pool/main/{package.path}.")
    return path


def _members(archive: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A package is in the format of `ar`."""
    start = _AR_SIGNATURE_SIZE
    while header := archive[start : start + _AR_HEADER_SIZE]:
        start, size = start + _AR_HEADER_SIZE, int(header[48:58])
        yield header[:16].rstrip(b" /"), archive[start : start + size]
        start += size + size % 2


def files_of(package: Package) -> dict[str, bytes]:
    """By their names, without their folders."""
    (data,) = (content for name, content in _members(archive_of(package).read_bytes()) if name == b"data.tar.xz")
    files = {}
    with tarfile.open(fileobj=io.BytesIO(data), mode="r|xz") as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            if member.isfile() and re.fullmatch(package.wanted, name) and (file := tar.extractfile(member)):
                files[name] = file.read()
    return files


def only_file_of(package: Package) -> bytes:
    (content,) = files_of(package).values()
    return content

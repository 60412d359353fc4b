"""The model of duckseal.toml. Its context is the folder at which relative paths start."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from duckseal.attest.measurement import SNP
from duckseal.base.settings_models import (
    OR_AUTO,
    Count,
    Flag,
    RefusedValueError,
    SettingsModel,
    Size,
    Text,
    Texts,
    UnquotedValueError,
    one_of,
    read_as,
    takes,
    whole_number,
)
from duckseal.base.toml_files import AUTO
from duckseal.deploy.plan import addresses, allocators, party_names, virtual_machines
from duckseal.storage import locations
from duckseal.storage.location_settings import location_of
from duckseal.storage.locations import Location

# The server reads its counts as 32-bit numbers.
_ServerCount = Annotated[int, whole_number(1, 2**31 - 1), OR_AUTO]
_CERTIFICATE = r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/= \t\r\n]+-----END CERTIFICATE-----\s*"
SERVER_NAMES = (
    "owner",
    "parties",
    "listen",
    "max_roles",
    "max_connections",
    "idle_seconds",
    "query_seconds",
    "spill_limit",
    "store_limit",
    "audit",
    "vm",
    "cpu_type",
)


def _absolute(text: str, beside: Path) -> Path:
    # POSIX lets two leading slashes stand, and Gramine reads them as one.
    return Path("/" + os.path.normpath(beside.absolute() / os.path.expanduser(text)).lstrip("/"))  # noqa: PTH111


def _beside(info: ValidationInfo) -> Path:
    assert isinstance(info.context, Path)
    return info.context


def _data(texts: list[str], info: ValidationInfo) -> list[Location]:
    places = [(text, location_of("data", text, _beside(info))) for text in texts]
    return [_absolute(text, _beside(info)) if isinstance(place, Path) else place for text, place in places]


def _folder(text: str, info: ValidationInfo) -> Path:
    if locations.is_url(text):
        raise RefusedValueError("It takes a folder on this machine.")
    if text.strip().lower() in ("", "off", "none"):
        raise RefusedValueError('It takes a folder, or "auto", and cannot be turned off.')
    return _absolute(text, _beside(info))


def _certificate(owner: str, info: ValidationInfo) -> str:
    """From the file's name or the certificate itself to its PEM."""
    if not owner.startswith("-----BEGIN"):
        if not (_beside(info) / owner).is_file():
            raise RefusedValueError("There is no such file. Ask the data owner for their owner.crt.")
        owner = (_beside(info) / owner).read_text(errors="replace")
    if not re.fullmatch(_CERTIFICATE, owner):
        raise UnquotedValueError("owner must name one PEM certificate, and no private key. Use owner.crt.")
    return "\n".join(owner.strip().splitlines()) + "\n"


def _public_key(party: str, certificate: str) -> object:
    from cryptography import x509

    try:
        return x509.load_pem_x509_certificate(certificate.encode()).public_key()
    except ValueError:
        raise RefusedValueError("That certificate is damaged. Ask for it again.", "parties", party, "owner") from None


def _listen(text: str) -> str:
    if addresses.parse_ip(text) is None:
        raise RefusedValueError('It takes an IP address and a port, such as "0.0.0.0:5433".')
    return text


_Data = Annotated[list[Location], read_as(Texts, _data), OR_AUTO]
_Folder = Annotated[Path, read_as(Text, _folder), OR_AUTO]
_Node = Annotated[
    Annotated[int, Field(ge=0)] | Literal["off"], takes('It takes a node\'s number, "auto" or "off".'), OR_AUTO
]


class PartySettings(SettingsModel):
    owner: Annotated[Text, AfterValidator(_certificate)]
    data: Annotated[Location, read_as(Text, lambda text, info: _data([text], info)[0])]


class SettingsFile(SettingsModel):
    """None stands for "auto"."""

    kind: Annotated[str, one_of("shell", "server", AUTO), OR_AUTO] | None = None
    data: _Data | None = None
    memory: Size | None = None
    threads: Count | None = None
    allocator: Annotated[str, one_of(*allocators.NAMES, AUTO), OR_AUTO] | None = None
    numa_node: _Node | None = None
    edmm: Flag | None = None
    spill: _Folder | None = None
    debug: Flag = False
    cache_size: Size | None = None

    owner: Annotated[Text, AfterValidator(_certificate)] | None = None
    parties: dict[Annotated[str, AfterValidator(party_names.checked)], PartySettings] | None = None
    listen: Annotated[Text, AfterValidator(_listen)] | None = None
    max_roles: _ServerCount | None = None
    max_connections: _ServerCount | None = None
    idle_seconds: _ServerCount | None = None
    query_seconds: _ServerCount | None = None
    spill_limit: Size | None = None
    store_limit: Size | None = None
    audit: _Folder | None = None
    vm: Annotated[str, one_of(*virtual_machines.HARDWARE)] | None = None
    cpu_type: Annotated[str, one_of(*virtual_machines.CPU_TYPES, AUTO), OR_AUTO] | None = None

    @property
    def is_server(self) -> bool:
        return self.kind == "server" if self.kind else self.owner is not None or self.parties is not None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        for name in SERVER_NAMES:
            if not self.is_server and name in self.model_fields_set:
                raise RefusedValueError('Only a server has this setting. Remove it, or set kind = "server".', name)
        if self.parties is not None:
            return self
        if self.data is None:
            raise RefusedValueError("Name the folder that holds the encrypted Parquet files.", "data")
        if self.is_server and len(self.data) != 1:
            raise RefusedValueError("A server serves exactly one dataset folder.", "data")
        if self.is_server and self.owner is None:
            needed = "A server needs the data owner's certificate: the owner.crt from `duckseal owner init`."
            raise RefusedValueError(needed, "owner")
        return self

    @model_validator(mode="after")
    def _check_vm(self) -> Self:
        if self.cpu_type is not None and self.vm != SNP:
            raise RefusedValueError(f'Only a server with vm = "{SNP}" has this setting. Remove it.', "cpu_type")
        if self.vm and (self.listen or "").startswith("["):
            raise RefusedValueError("QEMU forwards only IPv4 to a virtual machine. Choose such an address.", "listen")
        for name in ("edmm", "debug"):
            if self.vm and getattr(self, name):
                raise RefusedValueError("That is for an enclave, and this is a virtual machine. Remove it.", name)
        return self

    @model_validator(mode="after")
    def _check_parties(self) -> Self:
        if self.parties is None:
            return self
        for name in ("owner", "data"):
            if getattr(self, name) is not None:
                raise UnquotedValueError(f"with [parties], each party has its own {name}. Take this one out.", name)
        if not 2 <= len(self.parties) <= party_names.MOST_PARTIES:
            problem = f"it takes 2 to {party_names.MOST_PARTIES} parties. For a single one, set owner and data instead."
            raise UnquotedValueError(problem, "parties")
        keys = [_public_key(name, party.owner) for name, party in self.parties.items()]
        places = [party.data for party in self.parties.values()]
        for number, name in enumerate(self.parties):
            if keys[number] in keys[:number]:
                problem = "another party has the same certificate. Each runs `duckseal owner init` for itself."
                raise UnquotedValueError(problem, "parties", name, "owner")
            if places[number] in places[:number]:
                raise RefusedValueError("That is another party's. Each has its own dataset.", "parties", name, "data")
        return self

    @model_validator(mode="after")
    def _check_folders(self) -> Self:
        places = self.data or [party.data for party in (self.parties or {}).values()]
        for name, folder in (("spill", self.spill), ("audit", self.audit)):
            if folder and any(place in (folder, *folder.parents) for place in places):
                raise RefusedValueError("That is inside a data folder. Choose a folder of its own.", name)
        if self.audit and self.spill and self.audit.is_relative_to(self.spill):
            problem = "That is inside the spill folder, whose files may be thrown away. Choose a folder of its own."
            raise RefusedValueError(problem, "audit")
        return self

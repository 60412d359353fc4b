"""duckseal.toml: what an operator asks for. None stands for "auto"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from duckseal.base.errors import DucksealError
from duckseal.base.toml_files import AUTO
from duckseal.deploy.plan import addresses, allocators
from duckseal.storage import locations
from duckseal.storage.locations import BucketUrl, Location

if TYPE_CHECKING:
    from duckseal.deploy.plan.settings_file import SettingsFile

KINDS = ("shell", "server")
# The name of the one party of a server that has a single owner.
SOLE_OWNER = ""


@dataclass(frozen=True)
class Party:
    name: str
    # Its owner's certificate, as PEM.
    owner: str
    data: Location

    @property
    def data_name(self) -> str:
        """What its dataset is called among the server's mounts, or at the gateway."""
        return "data" if self.name == SOLE_OWNER else f"data-{self.name}"


@dataclass(frozen=True)
class ServerSettings:
    # Each party's certificate by its name, in the order of `Settings.data`.
    owners: dict[str, str]
    listen: str = "127.0.0.1:5433"
    max_roles: int | None = None
    max_connections: int = 64
    idle_seconds: int = 3600
    query_seconds: int = 3600
    # For each role. None leaves it to the disk.
    spill_limit: int | None = None
    # For all stores together.
    store_limit: int | None = None
    # None is the folder "audit" in the deployment.
    audit: Path | None = None
    # "tdx" or "snp" for a confidential virtual machine, in place of an enclave.
    vm: str | None = None
    # The processor that QEMU shows an SEV-SNP guest. It is measured.
    cpu_type: str | None = None

    @property
    def address(self) -> addresses.Address:
        address = addresses.parse_ip(self.listen)
        assert address is not None
        return address


@dataclass(frozen=True)
class Settings:
    data: list[Location] = field(default_factory=list)
    memory: int | None = None
    threads: int | None = None
    allocator: str | None = None
    # A node's number, "auto" or "off".
    numa_node: int | str = AUTO
    edmm: bool | None = None
    spill: Path | None = None
    debug: bool = False
    # Of the gateway's cache, for data in a bucket.
    cache_size: int | None = None
    # None for a shell.
    server: ServerSettings | None = None

    @property
    def kind(self) -> str:
        return "server" if self.server else "shell"

    @property
    def vm(self) -> str | None:
        return self.server.vm if self.server else None

    @property
    def parties(self) -> list[Party]:
        if self.server is None:
            return []
        owners = self.server.owners.items()
        return [Party(name, owner, data) for (name, owner), data in zip(owners, self.data, strict=True)]

    @property
    def folders(self) -> list[Path]:
        """The data that are on the host's disks."""
        return [place for place in self.data if isinstance(place, Path)]

    @property
    def buckets(self) -> list[BucketUrl]:
        return [place for place in self.data if isinstance(place, BucketUrl)]

    def spill_folder(self, deployment: Path) -> Path:
        return self.spill or deployment / "spill"

    def audit_folder(self, deployment: Path) -> Path:
        return (self.server and self.server.audit) or deployment / "audit"


def from_model(model: "SettingsFile") -> Settings:
    from duckseal.deploy.plan.settings_file import SERVER_NAMES

    given = {name: value for name, value in model if value is not None and name != "kind"}
    of_server = {name: given.pop(name) for name in SERVER_NAMES if name in given}
    if not model.is_server:
        return Settings(**given)
    if parties := of_server.pop("parties", None):
        names = sorted(parties)
        owners, given["data"] = {name: parties[name].owner for name in names}, [parties[name].data for name in names]
    else:
        owners = {SOLE_OWNER: of_server.pop("owner")}
    return Settings(**given, server=ServerSettings(owners, **of_server))


def load(path: Path) -> Settings:
    from duckseal.base import settings_models
    from duckseal.deploy.plan.settings_file import SettingsFile

    if not path.exists():
        raise DucksealError(f"{path} does not exist. Write one with `duckseal init --data DIR`.")
    return from_model(settings_models.load(SettingsFile, path, context=path.parent))


def template(
    kind: str, data: list[str], owner: str, parties: Mapping[str, tuple[str, str]] | None = None, vm: str | None = None
) -> str:
    """`parties` has each one's certificate and data, which then take the place of `owner` and `data`."""
    import tomlkit

    rows: list[tuple[str, object, str]] = [
        ("kind", kind, '"shell" trusts whoever runs it; "server" serves analysts over attested TLS'),
        ("data", data[0] if len(data) == 1 else data, "a shell's folders of Parquet files, or a server's dataset"),
        ("memory", AUTO, 'the whole enclave, such as "16G"; a power of two unless edmm is true'),
        ("threads", AUTO, "one for each physical core"),
        ("allocator", AUTO, ", ".join(allocators.NAMES)),
        ("numa_node", AUTO, 'a number, or "off"'),
        ("edmm", AUTO, "true gives stacks guard pages, and grows the enclave on demand"),
        ("spill", AUTO, "the folder for encrypted spill files"),
    ]
    if any(map(locations.is_url, [*data, *(place for _, place in (parties or {}).values())])):
        rows.append(("cache_size", AUTO, 'the disk space for ciphertext from the bucket; "auto" is 10G'))
    if kind == "server":
        rows += [
            ("owner", owner, "the data owner's certificate, from `duckseal owner init`"),
            ("listen", ServerSettings.listen, '"0.0.0.0:5433" accepts other machines'),
            ("audit", AUTO, 'the folder for audit logs; "auto" is the folder audit in the deployment'),
            ("max_roles", AUTO, "so many busy roles are each sure of some memory; a policy may have any number"),
            ("max_connections", ServerSettings.max_connections, "each has a thread in the server"),
        ]
    if vm:
        of_vm = {
            "memory": 'the server\'s, such as "16G"; the machine needs a little more',
            "threads": "the machine's CPUs",
        }
        rows = [(name, value, of_vm.get(name, comment)) for name, value, comment in rows if name != "edmm"]
        rows.insert(1, ("vm", vm, 'a confidential virtual machine in place of an enclave: "tdx" or "snp"'))
    if parties:
        rows = [row for row in rows if row[0] not in ("data", "owner")]
    lines = [f"{tomlkit.dumps({name: value}).rstrip():<28} # {comment}\n" for name, value, comment in rows]
    for name, (certificate, place) in (parties or {}).items():
        lines.append("\n" + tomlkit.dumps({"parties": {name: {"owner": certificate, "data": place}}}))
    return '# `duckseal plan` shows what each "auto" becomes, and why.\nversion = 1\n' + "".join(lines)

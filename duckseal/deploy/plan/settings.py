"""duckseal.toml: what an operator asks for. None stands for "auto"."""

import dataclasses
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.base.quoting import toml_value
from duckseal.base.toml_files import AUTO, TomlTable
from duckseal.deploy.plan import addresses, allocators
from duckseal.storage import locations
from duckseal.storage.bucket_path import BucketPath
from duckseal.storage.locations import Location

KINDS = ("shell", "server")
# The server reads its counts as 32-bit numbers.
LARGEST_COUNT = 2**31 - 1


@dataclass(frozen=True)
class ServerSettings:
    # The owner's certificate, as PEM.
    owner: str
    listen: str = "127.0.0.1:5433"
    max_roles: int | None = None
    max_connections: int = 64
    idle_seconds: int = 3600
    query_seconds: int = 3600
    # For each role. None leaves it to the disk.
    spill_limit: int | None = None

    @property
    def address(self) -> addresses.Address:
        address = addresses.parse_ip(self.listen)
        assert address is not None
        return address


SERVER_NAMES = tuple(field.name for field in dataclasses.fields(ServerSettings))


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
    def folders(self) -> list[Path]:
        """The data that are on the host's disks."""
        return [place for place in self.data if isinstance(place, Path)]

    @property
    def buckets(self) -> list[BucketPath]:
        return [place for place in self.data if isinstance(place, BucketPath)]


NAMES = (
    "kind",
    "data",
    "memory",
    "threads",
    "allocator",
    "numa_node",
    "edmm",
    "spill",
    "debug",
    "cache_size",
    *SERVER_NAMES,
)


def _server(table: TomlTable, folder: Path) -> ServerSettings:
    if "owner" not in table.values:
        table.refuse("owner", "A server needs the data owner's certificate: the owner.crt from `duckseal owner init`.")
    owner = table.text("owner")
    if not owner.startswith("-----BEGIN"):
        if not (folder / owner).is_file():
            table.refuse("owner", "There is no such file. Ask the data owner for their owner.crt.")
        owner = (folder / owner).read_text(errors="replace")
    if not re.fullmatch(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/= \t\r\n]+-----END CERTIFICATE-----\s*", owner):
        raise DucksealError(f"{table.where}: owner must name one PEM certificate, and no private key. Use owner.crt.")
    listen = table.text("listen", ServerSettings.listen)
    if addresses.parse_ip(listen) is None:
        table.refuse("listen", 'It takes an IP address and a port, such as "0.0.0.0:5433".')
    counts = {
        name: count
        for name in ("max_roles", "max_connections", "idle_seconds", "query_seconds")
        if (count := table.count(name, highest=LARGEST_COUNT)) is not None
    }
    pem = "\n".join(owner.strip().splitlines()) + "\n"
    return ServerSettings(pem, listen, **counts, spill_limit=table.size("spill_limit"))


def parse(table: TomlTable, folder: Path) -> Settings:
    """Relative paths start at `folder`."""

    def path(text: str) -> Path:
        # POSIX lets two leading slashes stand, and Gramine reads them as one.
        return Path("/" + os.path.normpath(folder.absolute() / os.path.expanduser(text)).lstrip("/"))  # noqa: PTH111

    kind = table.choice("kind", (*KINDS, AUTO), AUTO)
    kind = kind if kind != AUTO else "server" if "owner" in table.values else "shell"
    places = {text: locations.in_setting(table, "data", text, folder) for text in table.texts("data")}
    data = [path(text) if isinstance(places[text], Path) else places[text] for text in table.texts("data")]
    if "data" not in table.values or table.values["data"] == AUTO:
        table.refuse("data", "Name the folder that holds the encrypted Parquet files.")
    if kind == "server" and len(data) != 1:
        table.refuse("data", "A server serves exactly one dataset folder.")
    for name in SERVER_NAMES:
        if kind == "shell" and name in table.values:
            table.refuse(name, 'Only a server has this setting. Remove it, or set kind = "server".')
    spill = None if table.text("spill", AUTO) == AUTO else path(table.text("spill"))
    if locations.is_url(table.text("spill", AUTO)):
        table.refuse("spill", "It takes a folder on this machine.")
    if spill is not None and any(folder in (spill, *spill.parents) for folder in data):
        table.refuse("spill", "That is inside a data folder. Choose a folder of its own.")
    node = table.values.get("numa_node", AUTO)
    if node not in (AUTO, "off") and (type(node) is not int or node < 0):
        table.refuse("numa_node", 'It takes a node\'s number, "auto" or "off".')
    allocator = table.choice("allocator", (*allocators.NAMES, AUTO), AUTO)
    return Settings(
        data=data,
        memory=table.size("memory"),
        threads=table.count("threads"),
        allocator=None if allocator == AUTO else allocator,
        numa_node=node,
        edmm=table.flag("edmm"),
        spill=spill,
        debug=bool(table.flag("debug")),
        cache_size=table.size("cache_size"),
        server=_server(table, folder) if kind == "server" else None,
    )


def load(path: Path) -> Settings:
    if not path.exists():
        raise DucksealError(f"{path} does not exist. Write one with `duckseal init --data DIR`.")
    return parse(TomlTable.load(path, NAMES), path.parent)


def template(kind: str, data: list[str], owner: str) -> str:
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
    if any(map(locations.is_url, data)):
        rows.append(("cache_size", AUTO, 'the disk space for ciphertext from the bucket; "auto" is 10G'))
    if kind == "server":
        rows += [
            ("owner", owner, "the data owner's certificate, from `duckseal owner init`"),
            ("listen", ServerSettings.listen, '"0.0.0.0:5433" accepts other machines'),
            ("max_roles", AUTO, "memory is divided among this many roles: 3 where it holds them, or else 2"),
            ("max_connections", ServerSettings.max_connections, "each has a thread in the enclave"),
        ]
    lines = [f"{f'{name} = {toml_value(value)}':<28} # {comment}\n" for name, value, comment in rows]
    return '# `duckseal plan` shows what each "auto" becomes, and why.\nversion = 1\n' + "".join(lines)

"""`host:/path` and `user@host:path`, as scp and rsync write them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from duckseal.base.errors import DucksealError
from duckseal.storage.locations import Location

# Neither a user nor a host can begin with a dash, so ssh takes neither for an option.
_ADDRESS = re.compile(
    r"(?:(?P<user>\w[\w.@-]*)@)?(?:(?P<name>\w[\w.-]*)|\[(?P<ipv6>[0-9a-fA-F:.]+)\]):(?P<path>.*)", re.ASCII
)


@dataclass(frozen=True)
class SshAddress:
    as_typed: str
    user: str | None
    host: str
    # Absolute, or beginning with ./ for the user's home folder. It is only ever a name, never a pattern.
    folder: str

    def __str__(self) -> str:
        return self.as_typed

    @property
    def normalized(self) -> str:
        """The same for each way to spell the folder's path. `parse` takes it."""
        user, host = f"{self.user}@" if self.user else "", f"[{self.host}]" if ":" in self.host else self.host
        return f"{user}{host}:{'' if self.folder.startswith('/') else './'}{PurePosixPath(self.folder)}"


def is_address(text: str) -> bool:
    return ":" in text.partition("/")[0]


def lacks_its_colon(text: str) -> bool:
    return re.fullmatch(r"\w[\w.@-]*@[\w.-]+", text.partition("/")[0], re.ASCII) is not None


def mistaken_for_path(location: Location) -> SshAddress | None:
    """The address that was typed, where an argument takes only paths and URLs."""
    if not isinstance(location, Path):
        return None
    try:
        return parse(str(location))
    except DucksealError:
        return None


def parse(text: str) -> SshAddress:
    if os.path.lexists(text):
        raise DucksealError(f"{text!r} is here, but reads as an ssh host and its folder. For this one, write ./ first.")
    found = _ADDRESS.fullmatch(text)
    if not found or not text.isprintable() or found["path"].startswith(":"):
        raise DucksealError(f"{text!r} is no ssh address. Write HOST:/PATH or USER@HOST:PATH, or for a folder ./PATH.")
    path = found["path"].removeprefix("~/")
    if re.match(r"\d+(:|/|$)", found["path"]):
        raise DucksealError(f"{text} seems to have a port. Give that in ~/.ssh/config, or for a folder write ./ first.")
    if not path or path.startswith("~"):
        raise DucksealError(f"{text} names no folder for the dataset. Write its path after the colon, as in /srv/data.")
    is_absolute = found["path"].startswith("/")
    return SshAddress(text, found["user"], found["name"] or found["ipv6"], path if is_absolute else f"./{path}")

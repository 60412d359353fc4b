"""`host:/path` and `user@host:path`, as scp and rsync write them."""

import os
import re
from dataclasses import dataclass

from duckseal.base.errors import DucksealError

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


def is_address(text: str) -> bool:
    return ":" in text.partition("/")[0]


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

"""From what a user has typed to a destination."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.storage import locations
from duckseal.storage.destinations import ssh_address, ssh_connection
from duckseal.storage.destinations.bucket import BucketDestination
from duckseal.storage.destinations.folder import FolderDestination
from duckseal.storage.destinations.interface import Destination
from duckseal.storage.destinations.ssh import SshDestination
from duckseal.storage.destinations.ssh_address import SshAddress
from duckseal.storage.locations import Location


def parse(text: str) -> Location | SshAddress:
    if not text.strip():
        raise DucksealError("The destination is empty. Give a folder, a bucket's URL or HOST:/PATH.")
    if text.lower().startswith(("ssh://", "sftp://", "scp://", "rsync://")):
        raise DucksealError("Write an ssh destination as USER@HOST:/PATH, with its port in ~/.ssh/config.")
    if ssh_address.lacks_its_colon(text):
        raise DucksealError(
            f"{text} looks like an ssh host without its colon. Write USER@HOST:/PATH, or for a folder ./{text}."
        )
    place = locations.parse(text)
    return ssh_address.parse(text) if isinstance(place, Path) and ssh_address.is_address(text) else place


@contextmanager
def opened(place: Location | SshAddress, ssh_config: Path | None) -> Iterator[Destination]:
    if isinstance(place, SshAddress):
        with ssh_connection.connected(place, ssh_config) as connection:
            yield SshDestination(place, connection)
    else:
        yield FolderDestination(place) if isinstance(place, Path) else BucketDestination(place)

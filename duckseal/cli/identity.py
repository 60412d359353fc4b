"""`duckseal identity`: a key that never leaves its holder."""

import argparse
import re
from pathlib import Path

from duckseal.base.certificates import fingerprint_of
from duckseal.base.errors import DucksealError
from duckseal.cli import arguments as shared


def _new(arguments: argparse.Namespace) -> None:
    from duckseal.owner import identities
    from duckseal.owner.policy import users

    name = arguments.name
    if not re.fullmatch(users.PERSON_NAME, name):
        raise DucksealError(f'"{name}" cannot name an identity. {users.PERSON_NAME_ADVICE}')
    folder: Path = arguments.folder or Path(name)
    if folder.exists() and any(folder.iterdir()):
        raise DucksealError(f"{folder} is not empty, and a key is never overwritten. Choose another --folder.")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    identities.make_own(folder, name)
    print(f"Wrote {folder}. Its key never has to leave this machine.")
    print(f"To be an owner's user, administrator or auditor, send them {folder / identities.REQUEST}.")
    print("To be a recipient of an agreement, tell each party this fingerprint:")
    print(fingerprint_of((folder / "user.crt").read_text()))


def _show(arguments: argparse.Namespace) -> None:
    from duckseal.owner import identities

    path: Path = identities.credentials(arguments.path)[0] if arguments.path.is_dir() else arguments.path
    try:
        print(fingerprint_of(path.read_text()))
    except (FileNotFoundError, ValueError):
        raise DucksealError(f"{path} is not a certificate. Name an identity's folder, or a .crt file.") from None


def add_commands(commands: shared.Commands) -> None:
    group = shared.group(commands, "identity", "make a key of your own, for an owner or an agreement to name")
    parser = shared.command(group, "new", _new, "make a key, and the request that an owner takes")
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--folder", type=shared.local_path, metavar="DIR", help="default: NAME")
    parser = shared.command(group, "show", _show, "print the fingerprint of an identity, an owner or a certificate")
    parser.add_argument("path", nargs="?", type=shared.local_path, default=Path(), metavar="PATH", help="default: .")

"""`duckseal owner accept-platform`, and the `--platform` of `owner expect`."""

import argparse
import dataclasses
from pathlib import Path

from duckseal.attest.identifiers import ANY_PLATFORM, check_ppid
from duckseal.attest.trust import TRUST, Trust, add_platform, load_trust, save_trust, with_saved_platforms
from duckseal.base.errors import DucksealError
from duckseal.owner import platforms
from duckseal.owner.folder import Owner

_FIRST = "first"


def _as_before(folder: Path, trust: Trust) -> Trust:
    """An upgrade repeats `owner expect`, and must not drop the list by leaving it out."""
    if not (folder / TRUST).exists():
        return trust
    try:
        return with_saved_platforms(folder, trust)
    except DucksealError as error:
        raise DucksealError(
            f"{error} Or write the file anew, and say which machines to accept: --platform PPID, {_FIRST} or "
            f"{ANY_PLATFORM}."
        ) from None


def with_choice(folder: Path, given: list[str], trust: Trust) -> Trust:
    """`given` are the values of --platform."""
    words = list(dict.fromkeys(word.strip().lower() for text in given for word in text.split(",")))
    if not words:
        return _as_before(folder, trust)
    if words in ([_FIRST], [ANY_PLATFORM]):
        return dataclasses.replace(trust, any_platform=words == [ANY_PLATFORM])
    if {_FIRST, ANY_PLATFORM}.intersection(words):
        raise DucksealError(f"--platform takes PPIDs, or `{_FIRST}` alone, or `{ANY_PLATFORM}` alone. Choose one.")
    return dataclasses.replace(trust, platforms=tuple(map(check_ppid, words)))


def describe(trust: Trust) -> str:
    if trust.any_platform:
        return "Any genuine platform gets keys, even one whose attestation key has been stolen."
    if trust.platforms:
        return f"Only these platforms get keys: {', '.join(trust.platforms)}."
    return "The first platform at each address gets keys, and another needs your word."


def _add_to_list(owner: Owner, ppid: str) -> None:
    trust = add_platform(owner.folder, ppid)
    for folder in owner.user_folders():
        save_trust(folder, trust)
    print(f"{describe(trust)} Send users who already have their folder its new trust.toml.")


def accept_platform(arguments: argparse.Namespace) -> None:
    owner, ppid = Owner(arguments.folder), check_ppid(arguments.ppid)
    trust = load_trust(owner.folder, Trust())
    if trust.any_platform:
        raise DucksealError(
            f"trust.toml accepts any platform. To end that, run `duckseal owner expect` with --platform {_FIRST}."
        )
    if trust.platforms:
        if arguments.replace or arguments.at:
            raise DucksealError(
                "trust.toml lists the platforms for all addresses, so leave out --at and --replace. To take one off "
                "the list, run `duckseal owner expect` with --platform for each of the others."
            )
        _add_to_list(owner, ppid)
    elif arguments.at is None:
        raise DucksealError("Give --at HOST:PORT, with the address as you give it to `owner serve` or `owner unlock`.")
    else:
        accepted = platforms.accept(owner.folder, arguments.at, ppid, replaces=arguments.replace)
        print(f"Only these platforms get keys at {arguments.at}: {', '.join(accepted)}.")
        if len(accepted) > 1:
            print("If the others are out of service, run this again with --replace.")

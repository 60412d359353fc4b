"""`duckseal owner init` and `expect`."""

import argparse
import dataclasses

from duckseal.cli import client
from duckseal.client.trust import Trust, load_trust
from duckseal.deploy import summary
from duckseal.errors import DucksealError
from duckseal.owner.folder import Owner


def init(arguments: argparse.Namespace) -> None:
    Owner.create(arguments.folder, arguments.dataset, arguments.keys)
    print(f"Wrote {arguments.folder}. Keep it private, but for owner.crt, which the operator needs.")
    print(
        f"Next: edit {arguments.folder / 'policy.toml'}, and run `duckseal owner expect` on the operator's lock file."
    )


def _previous(owner: Owner, mrenclave: str | None) -> tuple[str, ...]:
    """All that are accepted now, so that a repeated or corrected command drops no running replica."""
    saved = load_trust(owner.folder, Trust())
    if saved.mrenclave is None:
        raise DucksealError("No MRENCLAVE is expected yet, so there is none to keep. Leave out --keep-previous.")
    return tuple(each for each in (saved.mrenclave, *saved.also_mrenclaves) if each != mrenclave)


def expect(arguments: argparse.Namespace) -> None:
    owner, mrenclave = Owner(arguments.folder), arguments.mrenclave
    if arguments.lock:
        built = owner.measure(arguments.lock, arguments.binaries)
        print(f"{summary.describe(built.plan)}\n")
        mrenclave = built.mrenclave
    trust = client.trust_to_save(arguments, mrenclave)
    if arguments.keep_previous:
        trust = dataclasses.replace(trust, also_mrenclaves=_previous(owner, trust.mrenclave))
    owner.expect(trust)
    print(f"Expecting MRENCLAVE {mrenclave}. Send users who already have their folder its new trust.toml.")
    for other in trust.also_mrenclaves:
        print(f"Also accepting {other}, until you run this again without --keep-previous.")

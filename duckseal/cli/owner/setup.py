"""`duckseal owner init` and `expect`."""

import argparse
import dataclasses
from pathlib import Path

from duckseal.attest import minimum
from duckseal.attest.trust import TRUST, Trust, load_trust
from duckseal.base.errors import DucksealError, warn
from duckseal.cli import client
from duckseal.cli.owner import platforms
from duckseal.dataset import catalog
from duckseal.deploy.plan import summary
from duckseal.keys.ring import KeyRing
from duckseal.owner.folder import Owner
from duckseal.storage.locations import Location


def _present_tables(dataset: Location, keys: Path) -> list[str]:
    """An owner may want an identity before there are any data."""
    try:
        stored = catalog.read_stored(dataset, is_patient=False)
        return list(catalog.unseal(stored, KeyRing(keys), dataset / catalog.NAME).tables)
    except DucksealError as error:
        warn(f"the policy grants no table until you list some, since the dataset cannot be read. {error}")
        return []


def init(arguments: argparse.Namespace) -> None:
    tables = _present_tables(arguments.dataset, arguments.keys)
    Owner.create(arguments.folder, arguments.dataset, arguments.keys, tables)
    print(f"Wrote {arguments.folder}. Keep it private, but for owner.crt, which the operator needs.")
    policy = arguments.folder / "policy.toml"
    print(f"Next: edit {policy}, and run `duckseal owner expect` on the operator's duckseal.lock.")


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
    trust = platforms.with_choice(owner.folder, arguments.platform, trust)
    owner.expect(dataclasses.replace(trust, min_evaluation=minimum.load(owner.folder / TRUST)))
    print(f"Expecting MRENCLAVE {mrenclave}. Send users who already have their folder its new trust.toml.")
    print(platforms.describe(trust))
    for other in trust.also_mrenclaves:
        print(f"Also accepting {other}, until you run this again without --keep-previous.")

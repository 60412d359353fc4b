"""`duckseal owner init` and `expect`."""

import argparse
import dataclasses
from pathlib import Path

from duckseal.attest import minimum
from duckseal.attest.measurement import Measurement
from duckseal.attest.trust import TRUST, Trust, load_trust
from duckseal.base.errors import DucksealError, warn
from duckseal.cli import client
from duckseal.cli.owner import platforms, vm_pins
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


def _previous(owner: Owner, latest: Measurement) -> tuple[Measurement, ...]:
    """All that are accepted now, so that a repeated or corrected command drops no running replica."""
    saved = load_trust(owner.folder, Trust()).measurements
    if not saved:
        raise DucksealError("No measurement is expected yet, so there is none to keep. Leave out --keep-previous.")
    return tuple(each for each in saved if each != latest)


def expect(arguments: argparse.Namespace) -> None:
    owner = Owner(arguments.folder)
    firmware, least_tcbs = vm_pins.chosen(owner.folder, arguments.firmware, arguments.least_tcb)
    if arguments.lock:
        built = owner.measure(arguments.lock, arguments.binaries)
        print(f"{summary.describe(built.plan)}\n")
        (latest,) = built.measurements
    else:
        latest = Measurement.parse(arguments.measurement)
    previous = _previous(owner, latest) if arguments.keep_previous else ()
    trust = dataclasses.replace(
        client.trust_to_save(arguments, latest),
        measurements=(latest, *previous),
        tdx_firmware=firmware,
        least_tcbs=least_tcbs,
        min_evaluation=minimum.load(owner.folder / TRUST),
    )
    vm_pins.require_all(trust)
    trust = platforms.with_choice(owner.folder, arguments.platform, trust)
    owner.expect(trust)
    print(f"Expecting {latest.name} {latest}. Send users who already have their folder its new trust.toml.")
    print(*vm_pins.describe(trust), platforms.describe(trust), sep="\n")
    for other in previous:
        print(f"Also accepting {other}, until you run this again without --keep-previous.")

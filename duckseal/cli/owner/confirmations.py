"""Tells the owner which servers have confirmed a change, and which may go on without it."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from duckseal.base.errors import warn
from duckseal.base.text_tables import counted
from duckseal.owner import service_report
from duckseal.owner.folder import Owner
from duckseal.owner.owner_state import InstanceEntry
from duckseal.owner.policy.model import Policy
from duckseal.owner.service.file_follower import stamp_for
from duckseal.owner.service.service_log import one_line
from duckseal.owner.service_report import Report, Standing
from duckseal.owner.times import utc

WAIT_SECONDS = 20


def warn_of_unconfirmed(instances: dict[str, InstanceEntry], what: str) -> None:
    """For those that were unlocked by hand, whose lease is only a time that the host can stop."""
    for name, instance in instances.items():
        print(
            f"\n!!! WARNING: instance {name[:16]} at {instance.address}, unlocked since {instance.since}, "
            f"HAS NOT CONFIRMED {what}.\n!!! If it was stopped, its keys are gone. But the host may have kept it "
            "alive, still answering the users it knew.\n!!! Once you accept that, run: "
            f"duckseal owner forget {name[:16]}",
            file=sys.stderr,
        )


@contextmanager
def then_warn(owner: Owner, *, after_lock: bool) -> Iterator[list[str]]:
    """Whether or not the operation works, names the instances unlocked by hand that may still be serving."""
    names: list[str] = []
    try:
        yield names
    finally:
        unconfirmed = owner.unconfirmed(after_lock=after_lock)
        names += unconfirmed
        warn_of_unconfirmed(unconfirmed, "a lock" if after_lock else "the current policy and dataset")


def warn_of_leases(owner: Owner, what: str, but: Collection[str | None] = ()) -> list[str]:
    """Names the leased instances that may still be serving, and returns them."""
    instances = owner.state.instances()
    running = {name: record for name, record in owner.leased().items() if name not in but}
    for name, record in running.items():
        warn(
            f"instance {name[:16]} at {instances[name].address} has not confirmed {what}. If it still runs, it "
            f"locks itself at {utc(record.ends)}, or within {counted(record.statements, 'statement')} if its host "
            "stops the clock."
        )
    return list(running)


def await_policy(owner: Owner, revision: int = 0) -> list[Standing]:
    """Waits until the service has tried the policy file, as it is now, on each server. Prints how that went."""

    def wanted() -> str:
        return stamp_for(owner, Policy.read(owner.folder))

    def is_judged(server: Standing, digest: str) -> bool:
        return server.policy == digest and server.revision >= revision

    def is_over(latest: Report) -> bool:
        digest = wanted()
        return latest.is_complete and all(is_judged(server, digest) for server in latest.servers)

    if owner.revoker.lock_id:
        print("The owner's lock is in force, so no server gets the policy before `duckseal owner unlock`.")
        return []
    latest, digest = service_report.wait_for(owner.folder, is_over, WAIT_SECONDS), wanted()
    verdicts = [
        server
        if is_judged(server, digest)
        else Standing(address=server.address, instance=server.instance, problem="It is not done yet.")
        for server in latest.servers
    ]
    print(f"The policy is in force on {counted(sum(server.has_policy for server in verdicts), 'server')}.", flush=True)
    for server in verdicts:
        if server.problem:
            warn(f"{server.address}: {one_line(server.problem)}")
    addresses = {server.address for server in verdicts}
    for alarm in latest.sounding:
        if alarm.subject not in addresses:
            warn(str(alarm))
    return verdicts

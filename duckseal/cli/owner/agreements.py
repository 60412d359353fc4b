"""`duckseal owner offer`, `approve` and `withdraw`."""

import argparse
import sys
from collections.abc import Collection
from contextlib import suppress

from duckseal.base.errors import DucksealError, warn
from duckseal.base.text_tables import counted
from duckseal.cli.owner import agreement_words, confirmations, removals
from duckseal.cli.owner.status import agreement_state
from duckseal.owner import approving, offering, service_report, taking_away
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.revocation import removal
from duckseal.owner.revocation.removal import Removal


def offer(arguments: argparse.Namespace) -> None:
    owner, file = Owner(arguments.folder), arguments.file
    offered, revision = offering.offer(owner, file, arguments.party, arguments.columns, pins=arguments.pin)
    columns = counted(sum(map(len, offered.values())), "column")
    pin = f", pinned at revision {revision}" if revision else ""
    print(f"{file} now offers {columns} as {arguments.party}{pin}. It grants nothing until you approve it.")
    print("Once it has every party, its recipients and its SQL, each party runs `duckseal owner approve` on it.")


def _require_consent(agreement_id: str, given: str | None) -> None:
    if given is not None:
        if given != agreement_id:
            raise DucksealError(
                "Nothing was approved: the file's id is not that of --yes. It is another file, so read it."
            )
        return
    if not sys.stdin.isatty():
        raise DucksealError(f"Nothing was approved. To approve this, run the command again with --yes {agreement_id}")
    with suppress(EOFError):
        if input("Approve it? Type yes: ").strip().lower() == "yes":
            return
    raise DucksealError("Nothing was approved.")


def _report_from_servers(owner: Owner, agreement_id: str) -> int:
    """Returns the exit status."""
    status = 0
    for server in confirmations.await_policy(owner):
        if server.instance and server.has_policy:
            states = [each for each in owner.status(server.instance).health.agreements if each.id == agreement_id]
            print(f"{server.address}: {agreement_state(states[0]) if states else 'it has not taken the agreement'}.")
            status |= not states
    return status


def _warn_of_namesakes(owner: Owner, agreement_id: str) -> None:
    """An edited file is another agreement, and does not take the earlier one's place."""
    name = approving.name_in(agreement_id)
    for other in approving.listed_ids(owner):
        if other != agreement_id and approving.name_in(other) == name:
            warn(f"you still approve another file of that name. To end that, run: duckseal owner withdraw {other}")


def approve(arguments: argparse.Namespace) -> int:
    owner = Owner(arguments.folder)
    policy_version.migrate(owner.folder)
    proposal = approving.examine(owner, arguments.file)
    offering.require_own_pin(owner, proposal.approval.agreement, proposal.party)
    agreement_id = proposal.approval.agreement.id
    print(*agreement_words.lines(proposal), "", sep="\n", flush=True)
    _require_consent(agreement_id, arguments.yes)
    approving.approve(owner, proposal)
    print(f"Approved {agreement_id}. `duckseal owner withdraw` ends it.", flush=True)
    _warn_of_namesakes(owner, agreement_id)
    if service_report.is_running(owner.folder):
        return _report_from_servers(owner, agreement_id)
    if any(query.is_counted for query in proposal.approval.sql.queries.values()):
        warn("it sets max_calls, so it needs `duckseal owner serve`.")
    else:
        print("A server learns of it with your next unlock.")
    return 0


def withdraw(arguments: argparse.Namespace) -> int:
    owner, given, done = removals.owner_of(arguments), arguments.agreement, dict[str, Removal]()
    earlier = approving.withdrawn_ids(owner)

    def withdraw_each(on_servers: Collection[str]) -> None:
        for agreement_id in approving.ids_meant(owner, given, on_servers):
            if agreement_id not in done:
                done[agreement_id] = removal.withdraw(owner.folder, owner.revoker, agreement_id)

    with suppress(DucksealError):  # What this folder knows of does not wait for a server that is slow to answer.
        withdraw_each(())
    withdraw_each(taking_away.approved_on_servers(owner, arguments.addresses))
    worst = min(done.values(), key=lambda removed: (removed.is_recorded, removed.leftover is None))
    ended = [each for each in done if each not in earlier] or list(done)
    told = removals.tell(owner, arguments, f"withdraw {' '.join(ended)}")
    _warn_of_namesakes(owner, min(done))
    return removals.report(owner, arguments, worst, told, f"Withdrew {', '.join(ended)}", f"withdraw {min(ended)}")

"""`duckseal owner serve`."""

import argparse
import resource
import shlex
import shutil
import signal
import threading
from contextlib import suppress
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.cli import client
from duckseal.owner.addresses import host_of
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.service import main_loop, unit
from duckseal.owner.service.service_log import say


def _alarm_command(text: str | None) -> list[str]:
    """No shell runs it, and it is looked for now, so that a mistake does not wait for the first alarm."""
    if text is None:
        return []
    try:
        program, *arguments = shlex.split(text)
    except ValueError:
        raise DucksealError("--on-alarm takes a command and its arguments, with balanced quotes.") from None
    if {"|", ">", ">>", "<", "&&", "||", ";"}.intersection(arguments):
        raise DucksealError("No shell reads --on-alarm. For a pipe or a redirection, give: sh -c '...'")
    if (found := shutil.which(program)) is None:
        raise DucksealError(f'--on-alarm: there is no program "{program}". Give its path.')
    return [str(Path(found).absolute()), *arguments]


def serve(arguments: argparse.Namespace) -> None:
    owner, trust, on_alarm = Owner(arguments.folder), client.trust_of(arguments), _alarm_command(arguments.on_alarm)
    addresses = list(dict.fromkeys(arguments.addresses))
    for address in addresses:
        host_of(address)
    policy_version.migrate(owner.folder)
    if arguments.unit:
        main_loop.require_expectation(owner, trust)
        owner.prepare_parts(is_trial=True)
        options = [f"--folder={owner.folder.absolute()}", *client.options_of(trust)]
        options += [f"--on-alarm={shlex.join(on_alarm)}"] if on_alarm else []
        path = owner.folder.absolute() / unit.NAME
        durable.write_file(path, unit.text([*options, *addresses]))
        print(f"Wrote {path}. Start it with: sudo systemctl enable --now {shlex.quote(str(path))}")
        return
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the keys, and a pod cannot forbid one.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        main_loop.serve(owner, addresses, trust, on_alarm)
    threading.excepthook = lambda _: None  # Its threads are cut off wherever they are, and may trip over that.
    say("Stopped. Servers go on until their leases end.")

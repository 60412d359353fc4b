"""A terminal for the shell under Gramine, which gives it none."""

import shutil
import sys
from collections.abc import Sequence

from duckseal.base.processes import PipedShell, ShellEnded
from duckseal.deploy.plan import diagnosis
from duckseal.deploy.run import supervise
from duckseal.deploy.run.launch import Launch

# With these, DuckDB's shell reads no statements from the terminal.
_BATCH_OPTIONS = {"c", "s", "f", "batch", "no-stdin", "version", "help", "h", "format", "format-file", "manual"}
_OPTIONS_WITH_VALUE = {"cmd", "init", "newline", "nullvalue", "separator", "storage-version"}


def wants_prompt(launch: Launch, arguments: Sequence[str]) -> bool:
    options = [argument.lstrip("-") for argument in arguments if argument.startswith("-")]
    positional = len(arguments) - len(options) - sum(option in _OPTIONS_WITH_VALUE for option in options)
    is_batch = positional > 1 or bool(_BATCH_OPTIONS.intersection(options))
    is_gramine_shell = launch.runtime != "native" and launch.plan.settings.server is None
    return is_gramine_shell and not is_batch and sys.stdin.isatty() and sys.stdout.isatty()


def run(launch: Launch, arguments: Sequence[str]) -> int:
    if not wants_prompt(launch, arguments):
        return supervise.run(launch, arguments)
    from duckseal.base import prompt  # Slow to import, and scripts do without it.

    shell = PipedShell([*launch.command, *arguments], launch.folder, launch.environment)
    log = bytearray()

    def execute(text: str) -> None:
        shell.send(f".maxwidth {shutil.get_terminal_size().columns}\n{text}")
        log.clear()
        try:
            show()
        except KeyboardInterrupt:
            print("\nGramine cannot interrupt a query. Wait for it, or press Ctrl-C again to end the shell.")
            show()

    def show() -> None:
        for output in shell.receive():
            log[:] = (log + output)[-8192:]
            sys.stdout.buffer.write(output)
            sys.stdout.flush()

    try:
        execute("")
        print(
            f"DuckDB with duckseal under gramine-{launch.runtime}. "
            "A shell hides nothing from this host. Ctrl-D ends it."
        )
        prompt.interact(launch.runtime, execute)
    except ShellEnded:
        status = shell.close()
        if status != 0 and (advice := diagnosis.diagnose(log.decode(errors="replace"), status)):
            print(f"duckseal: {advice}", file=sys.stderr)
        return status
    except KeyboardInterrupt:
        shell.close(patience=0)
        raise
    shell.close()
    return 0

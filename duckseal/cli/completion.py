"""`duckseal completion`. The script is written from the parser, so pressing Tab starts no Python."""

import argparse
import functools
from collections.abc import Iterator

from duckseal.cli import arguments as shared

# An argument that --help shows by one of these words is a path, whatever its type.
_FOLDERS = ("DIR", "DATASET")
_FILES = ("FILE", "PATH", "SRC", "DEST")


def _actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _actions(command)
        else:
            yield action


def _completion(root: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    import shtab

    for action in _actions(root):
        if action.metavar in _FOLDERS:
            vars(action)["complete"] = shtab.DIRECTORY
        elif action.metavar in _FILES or action.type in (shared.local_path, shared.location):
            vars(action)["complete"] = shtab.FILE
    print(shtab.complete(root, arguments.shell))


def add_commands(commands: shared.Commands, root: argparse.ArgumentParser) -> None:
    run = functools.partial(_completion, root)
    parser = shared.command(commands, "completion", run, "print a script that completes these commands in a shell")
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = (
        "Add the line for your shell to its start-up file:\n"
        '  ~/.bashrc                   eval "$(duckseal completion bash)"\n'
        '  ~/.zshrc, after compinit    eval "$(duckseal completion zsh)"\n'
        "  ~/.config/fish/config.fish  duckseal completion fish | source"
    )

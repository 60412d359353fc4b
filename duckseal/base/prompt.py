"""A SQL prompt with line editing and history, for engines that have no terminal of their own."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory

_QUOTED_OR_COMMENT = re.compile(
    r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(\$(?:[^\W\d]\w*)?\$).*?\1|(?P<comment>--[^\n]*|/\*.*?\*/)""",
    re.DOTALL,
)
# Statements that take a key, and text that looks like one.
_MAY_HOLD_A_KEY = re.compile(
    r"add_parquet_key|encryption_key|footer_key_value|\bsecret\b|_secret|password|token|hex:|base64:"
    r"|[0-9a-f]{32}|[\w+/]{22}==|[a-z0-9+/]{32}",
    re.IGNORECASE,
)


def is_complete(text: str) -> bool:
    if not text.strip() or text.lstrip().startswith((".", "\\")):
        return True
    bare = _QUOTED_OR_COMMENT.sub(lambda match: " " if match["comment"] else "x", text)
    return not re.search(r"""['"]|/\*|\$(?:[^\W\d]\w*)?\$""", bare) and bare.rstrip()[-1:] in (";", "")


class KeylessHistory(FileHistory):
    def __init__(self) -> None:
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "duckseal" / "history"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        super().__init__(path)

    def store_string(self, string: str) -> None:
        if not _MAY_HOLD_A_KEY.search(string):
            super().store_string(string)


def interact(label: str, execute: Callable[[str], None]) -> None:
    """Calls `execute` with each complete statement until Ctrl-D or `.quit`."""
    session: PromptSession[str] = PromptSession(
        f"{label}> ",
        history=KeylessHistory(),
        multiline=Condition(lambda: not is_complete(session.default_buffer.text)),
        prompt_continuation=lambda width, _line, _wrapped: "... ".rjust(width),
    )
    while True:
        try:
            text = session.prompt().strip()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        if text in (".quit", ".exit", "\\q"):
            return
        if text:
            execute(text)

"""The gateway's process. Its launcher sends its settings on standard input, and it ends when that closes."""

import json
import os
import socket
import sys
import threading
from pathlib import Path

from duckseal.storage import locations
from duckseal.storage.gateway.audit_folder import AuditFolder
from duckseal.storage.gateway.cache import Cache
from duckseal.storage.gateway.fetcher import Fetcher
from duckseal.storage.gateway.server import Server


def _end_with_launcher() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def main() -> None:
    settings = json.loads(sys.stdin.buffer.readline() or "null") or sys.exit()
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    roots = {name: locations.parse(url) for name, url in settings["roots"].items()}
    cache = Cache(Path(settings["cache"]), settings["cache_size"])
    cache.trim()
    try:
        audit = AuditFolder(Path(settings["audit"])) if settings["audit"] else None
        Server(roots, settings["pass"], Fetcher(cache), audit).run(socket.socket(fileno=settings["listener"]))
    except OSError as error:  # Such as too many open files. Its launcher starts it again.
        print(f"duckseal: gateway: {error}", file=sys.stderr, flush=True)
        os._exit(1)


if __name__ == "__main__":
    main()

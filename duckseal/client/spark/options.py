"""The options of `spark.read.format("duckseal")`, which Spark hands over as text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest.endpoint import split_address
from duckseal.attest.identifiers import check_advisories
from duckseal.attest.measurement import given_as
from duckseal.attest.trust import EARLY, Trust
from duckseal.base.errors import DucksealError, suggest

_REQUIRED = {
    "replicas": "the replicas' addresses, such as host1:5433,host2:5433",
    "identity": "the folder that the data owner made for you",
    "query": "the SELECT that each task runs",
    "table": "the table to divide among the tasks, usually the query's largest",
}
_OPTIONAL = ("role", "shards", "revision", "wait_seconds", "check_split")
_TRUST = (
    "mrenclave",
    "allow_tcb",
    "allow_advisories",
    "collateral",
    "pccs",
    "pccs_ca",
    "kds",
    "root_ca",
    "allow_unattested",
    "tcb_update",
)
# Long enough for a killed replica to be started and unlocked again.
_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Options:
    replicas: tuple[str, ...]
    identity: Path
    trust: Trust
    query: str
    table: str
    # None leaves the choice to `prepare`.
    shards: int | None
    revision: int | None
    wait_seconds: int
    check_split: bool
    # None is the user's first.
    role: str | None = None


def _words(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.replace(",", " ").split()))


def _without_end(query: str) -> str:
    """It becomes a subquery, so the semicolons and comments after it go."""
    import duckdb  # Tasks do without it.

    text = query.encode()
    for start, kind in reversed(duckdb.tokenize(query)):
        if kind != duckdb.token_type.comment and text[start : start + 1] != b";":
            break
        text = text[:start]
    return text.decode()


def _number(given: Mapping[str, str], name: str, least: int) -> int | None:
    if name not in given:
        return None
    if not re.fullmatch(r"[0-9]{1,18}", given[name]) or int(given[name]) < least:
        raise DucksealError(f'The option {name} is "{given[name]}". Give a whole number, at least {least}.')
    return int(given[name])


def _flag(given: Mapping[str, str], name: str, default: bool) -> bool:
    text = given.get(name, str(default)).lower()
    if text not in ("true", "false"):
        raise DucksealError(f'The option {name} is "{given[name]}". Give true or false.')
    return text == "true"


def _path(given: Mapping[str, str], name: str) -> Path | None:
    """Absolute, because a task has another working folder."""
    return Path(given[name]).absolute() if name in given else None


def _trust(given: Mapping[str, str]) -> Trust:
    return Trust(
        given_as(given.get("mrenclave")),
        _words(given.get("allow_tcb", "")),
        allow_advisories=check_advisories(given["allow_advisories"]) if "allow_advisories" in given else (),
        collateral=_path(given, "collateral"),
        pccs=given.get("pccs"),
        pccs_ca=_path(given, "pccs_ca"),
        kds=given.get("kds"),
        root_ca=_path(given, "root_ca"),
        allow_unattested=_flag(given, "allow_unattested", False),
        tcb_update=given.get("tcb_update", EARLY),
    )


def parse_options(given: Mapping[str, str]) -> Options:
    known = (*_REQUIRED, *_OPTIONAL, *_TRUST)
    for name in given:
        if name not in known:
            raise DucksealError(f'There is no option "{name}". {suggest(name, known)}')
    for name, meaning in _REQUIRED.items():
        if not _words(given.get(name, "")):
            raise DucksealError(f"The option {name} is missing. Set it to {meaning}.")
    replicas = _words(given["replicas"])
    for address in replicas:
        split_address(address)
    wait_seconds = _number(given, "wait_seconds", 0)
    return Options(
        replicas=replicas,
        identity=Path(given["identity"]).absolute(),
        trust=_trust(given),
        query=_without_end(given["query"]),
        table=given["table"],
        shards=_number(given, "shards", 1),
        revision=_number(given, "revision", 1),
        wait_seconds=_WAIT_SECONDS if wait_seconds is None else wait_seconds,
        check_split=_flag(given, "check_split", True),
        role=given.get("role"),
    )

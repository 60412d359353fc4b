"""Reaching one attested replica, and telling its own trouble from the query's."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from duckseal.base.errors import DucksealError
from duckseal.client import analyst
from duckseal.client.spark.options import Options

# Without keepalives, a task whose replica's machine vanishes would wait for hours.
_LIBPQ_SETTINGS = {
    "application_name": "spark",
    "connect_timeout": 30,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}
# A lost connection, too many connections, and a server that is stopping, locked or behind.
_REPLICAS_OWN_STATES = ("08", "53300", "57P")
_TABLE_REPLACED = "72000"


class Unavailable(DucksealError):
    """This replica cannot answer now. Another may, or this one later."""


class Superseded(Unavailable):
    """This replica has replaced a table since the revision, so waiting will not help. Another may still have it."""


@contextmanager
def attested_url(address: str, options: Options) -> Iterator[str]:
    """A URL that reaches only the instance just attested. One that fails has learnt nothing, not even who asks."""
    if not (options.identity / "user.crt").is_file():
        raise DucksealError(
            f"{options.identity} has no user.crt. Set the option identity to the folder that the data owner made for "
            "you, and put that folder at the same path on each of Spark's workers."
        )
    with tempfile.TemporaryDirectory(prefix="duckseal-") as folder:
        try:
            url = analyst.attest(address, options.identity, options.trust, Path(folder), options.role).url()
        except DucksealError as error:
            raise Unavailable(str(error)) from None
        yield f"{url}&{urlencode(_LIBPQ_SETTINGS)}"


def failure(message: str, sqlstate: str | None) -> DucksealError:
    """From a driver's error. Within a stream ADBC drops the SQLSTATE, and only the severity is left."""
    is_replicas_own = sqlstate.startswith(_REPLICAS_OWN_STATES) if sqlstate else "ERROR:  " not in message
    text = re.split("(?:ERROR|FATAL):  ", message, maxsplit=1)[-1]
    text = re.split(r"\s*(?:Query was: |\. SQLSTATE: )", text)[0].strip().rstrip(".")
    text += "" if text.endswith(("?", "^")) else "."
    if is_replicas_own and "certificate verify failed" in text:
        return Unavailable(
            "Another instance answered than the one just attested. It has restarted, or this is a load balancer's "
            "address; list each replica's own."
        )
    if is_replicas_own:
        return Unavailable(" ".join(text.split()))
    if sqlstate == _TABLE_REPLACED:
        return Superseded(f"{text} Load the data frame again, at a newer revision.")
    return DucksealError(text)


def none_available(reasons: Mapping[str, Unavailable]) -> DucksealError:
    return DucksealError("No replica can answer." + "".join(f"\n  {at}: {why}" for at, why in reasons.items()))

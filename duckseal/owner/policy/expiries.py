"""When a user's access ends."""

import datetime
import time

FORMS = "the last day, such as 2027-03-31, or a time with its zone, such as 2027-03-31T18:00:00Z"
_DAY_SECONDS = 24 * 3600


def parse(value: object) -> datetime.date | None:
    """A day, or a time with its offset from UTC, which may be text. None if it is neither."""
    if isinstance(value, str):
        kind = datetime.date if len(value) <= len("2027-03-31") else datetime.datetime
        try:
            value = kind.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, datetime.datetime) and value.tzinfo is None:
        return None
    return value if isinstance(value, datetime.date) else None


def now() -> int:
    """In milliseconds, like `end_of`."""
    return time.time_ns() // 1_000_000


def end_of(value: object) -> int | None:
    """A day lasts to its end in UTC."""
    expiry = parse(value)
    if expiry is None:
        return None
    if isinstance(expiry, datetime.datetime):
        return round(expiry.timestamp() * 1000)
    return round(datetime.datetime.combine(expiry, datetime.time(), datetime.UTC).timestamp() + _DAY_SECONDS) * 1000


def has_passed(value: object) -> bool:
    end = end_of(value)
    return end is not None and now() >= end

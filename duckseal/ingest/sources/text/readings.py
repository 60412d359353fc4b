"""The ways to read a cell as something other than a number: a truth value, a date or a time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from duckseal.base.quoting import sql_string
from duckseal.ingest.working_database import WorkingDatabase

_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_FINE_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?"
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_NAMED_MONTHS = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_OFFSET = r"(?:Z|[-+]\d\d(?::?\d\d)?)"
_ANY_DATE = (
    r"(?:(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|0000-00-00|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d\d?/\d\d?/\d\d"
    r"|(?:\d\d?[ -])?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -](?:\d\d?,? )?\d{4})"
)
# What is a date to a person, in whatever spelling.
DATE_LIKE = f"{_ANY_DATE}(?:[ T]{_TIME}(?: [AP]M)?{_OFFSET}?)?"
_GIVEN_OR_ISO = ("given or DATE", "given or TIMESTAMP")
ZONED = "TIMESTAMP WITH TIME ZONE"
ZONED_NS = "TIMESTAMPTZ_NS"
_ARROW_TYPES = {
    "BOOLEAN": pa.bool_(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "VARCHAR": pa.string(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
    "TIMESTAMP_NS": pa.timestamp("ns"),
    ZONED_NS: pa.timestamp("ns", "UTC"),
    ZONED: pa.timestamp("us", "UTC"),
    "TIME": pa.time64("us"),
    "UUID": pa.uuid(),
    "INTERVAL": pa.month_day_nano_interval(),
}


def arrow_type(kind: str) -> Any:
    decimal = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind)
    return pa.decimal128(int(decimal[1]), int(decimal[2])) if decimal else _ARROW_TYPES[kind]


@dataclass(frozen=True)
class Reading:
    type: str
    pattern: str
    # SQL over the text `c0`, which gives null where it does not apply.
    sql: str
    # Whether Arrow's own, faster cast reads the usual spelling.
    has_arrow_cast: bool = False
    # The readings that hold wherever this one does.
    implies: tuple[str, ...] = ()

    def convert(self, cells: Any, db: WorkingDatabase) -> Any:
        if self.has_arrow_cast:
            with suppress(pa.ArrowInvalid):
                return cells.cast(arrow_type(self.type))
        distinct = pc.dictionary_encode(cells)
        (values,) = db.compute([self.sql], [distinct.dictionary])
        if self.type == "UUID":
            return pa.ExtensionArray.from_storage(pa.uuid(), values.cast(pa.binary(16)).take(distinct.indices))
        return values.cast(arrow_type(self.type)).take(distinct.indices)


_TIME_OF_DAY = Reading("TIME", r"(?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6})?)?", "TRY_CAST(c0 AS TIME)")


def _parsed(formats: list[str], text: str = "c0") -> str:
    return f"try_strptime({text}, [{', '.join(map(sql_string, formats))}])"


def _given(date_format: str | None) -> dict[str, Reading]:
    if not date_format:
        return {}
    kind = (
        ZONED if re.search("%[zZ]", date_format) else "TIMESTAMP" if re.search("%-?[HIMScXT]", date_format) else "DATE"
    )
    return {"given": Reading(kind, r".*\d.*", f"{_parsed([date_format])}::{kind}", implies=_GIVEN_OR_ISO)}


def for_csv(date_format: str | None) -> dict[str, Reading]:
    """The first that fits wins."""
    readings = {
        "boolean": Reading("BOOLEAN", "(?i:true|false)", "TRY_CAST(c0 AS BOOLEAN)", True),
        **_given(date_format),
    }
    for name, kind, pattern, implies in (
        ("date", "DATE", _ISO_DATE, ("timestamp", "fine", "partly zoned", *_GIVEN_OR_ISO)),
        ("timestamp", "TIMESTAMP", f"{_ISO_DATE}(?:[ T]{_TIME})?", ("fine", "partly zoned", "given or TIMESTAMP")),
        ("fine", "TIMESTAMP_NS", f"{_ISO_DATE}(?:[ T]{_FINE_TIME})?", ()),
        ("zoned", ZONED, rf"{_ISO_DATE}[ T]{_TIME}{_OFFSET}", ("fine zoned", "partly zoned")),
        ("fine zoned", ZONED_NS, f"{_ISO_DATE}[ T]{_FINE_TIME}{_OFFSET}", ()),
    ):
        readings[name] = Reading(kind, pattern, f"TRY_CAST(c0 AS {kind})", True, implies)
    readings["partly zoned"] = Reading(ZONED, f"{_ISO_DATE}(?:[ T]{_TIME}{_OFFSET}?)?", f"TRY_CAST(c0 AS {ZONED})")
    readings["named"] = Reading(
        "DATE", r"[\w ,-]{0,12}[A-Za-z][ \d,-]{0,5}\d{4}", f"{_parsed(list(_NAMED_MONTHS))}::DATE"
    )
    times = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
    for kind, pattern in (("DATE", ""), ("TIMESTAMP", rf"(?: {_TIME}(?: [AP]M)?)?")):
        for order, form in (("day", "%d/%m/%Y"), ("month", "%m/%d/%Y")):
            value = _parsed([form + time for time in times], "translate(c0, '.-', '//')")
            readings[f"{kind} {order}"] = Reading(
                kind,
                r"\d\d?[-/.]\d\d?[-/.]\d{4}" + pattern,
                f"{value}::{kind}",
                implies=(f"TIMESTAMP {order}",) * (kind == "DATE"),
            )
    short = rf"\d\d?(?:[-/]\d\d?[-/]|\.\d\d\.|-[A-Z][a-z]{{2}}-)\d\d(?: {_TIME})?"
    if given := readings.get("given"):  # A sheet's true dates come as ISO, beside those that were typed as text.
        for kind, pattern in (("DATE", _ISO_DATE), ("TIMESTAMP", readings["timestamp"].pattern)):
            iso = f"if(regexp_full_match(c0, {sql_string(pattern)}), TRY_CAST(c0 AS {kind}), NULL)"
            if given.type in ("DATE", kind):
                readings[f"given or {kind}"] = Reading(kind, given.pattern, f"coalesce({given.sql}, {iso})")
    return readings | {"short year": Reading("VARCHAR", short, "c0", True)}


def for_times(*, has_durations: bool) -> dict[str, Reading]:
    """For a sheet's column that has cells formatted as times."""
    # Parquet counts the time within a day, and the days apart.
    in_days = "to_days(n // 86400000000) + to_microseconds(n % 86400000000)"
    micros = "epoch_us(TRY_CAST(c0 AS INTERVAL))"
    duration = Reading(
        "INTERVAL", r"-?\d{1,7}:[0-5]\d(?::[0-5]\d(?:\.\d{1,6})?)?", f"[{in_days} FOR n IN [{micros}]][1]"
    )
    return {"duration": duration} if has_durations else {"time": _TIME_OF_DAY, "duration": duration}


def for_json(date_format: str | None) -> dict[str, Reading]:
    """JSON says that these are strings, so only spellings that can mean nothing else are read as more."""
    uuid = "-".join(f"[0-9a-fA-F]{{{length}}}" for length in (8, 4, 4, 4, 12))
    return {
        **_given(date_format),
        "date": Reading("DATE", r"\d{4}-\d\d?-\d\d?", "TRY_CAST(c0 AS DATE)", True),
        "time": _TIME_OF_DAY,
        "uuid": Reading("UUID", uuid, "unhex(replace(c0, '-', ''))"),
    }

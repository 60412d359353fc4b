// `to_char` of timestamps and intervals, `to_date` and `to_timestamp`.

#include "server/dialect/functions/areas.hpp"
#include "server/dialect/functions/last_parsed.hpp"
#include "server/dialect/typing/zoned_kernels.hpp"
#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"
#include "server/dialect/values/moment_templates.hpp"

namespace duckseal::postgres::functions {
namespace {

using Templates = LastParsed<MomentTemplate, ParseMomentTemplate>;
/// It is null for an empty template, and for an infinite moment.
using Formatted = std::optional<std::string>;

void AddWriting(Meanings& meanings) {
  meanings.Native("to_char", [templates = Templates()](TimestampValue at, Bytes pattern) mutable -> Formatted {
    if (pattern.empty() || !IsFiniteMoment(at.micros)) return std::nullopt;
    return FormatMoment(at.micros, {}, templates(pattern));
  });
  meanings.Native("to_char", [templates = Templates()](Interval interval, Bytes pattern) mutable -> Formatted {
    if (pattern.empty()) return std::nullopt;
    return FormatInterval(interval, templates(pattern));
  });
  AddZoned(meanings, "_pg_formatted",
           [templates = Templates()](ZoneClock& clock, TimestampTzValue at, Bytes pattern) mutable -> Formatted {
             if (pattern.empty() || !IsFiniteMoment(at.micros)) return std::nullopt;
             const int64_t local = clock.Local(at.micros);
             return FormatMoment(local, {clock.Place(), (local - at.micros) / kMicrosPerSecond}, templates(pattern));
           });
  meanings.Custom("to_char(timestamptz, text)", [](TypedCall& call) {
    return call.Type(1).Is(Oid::kDate) ? "_pg_formatted(_pg_instant(CAST(given(1) AS TIMESTAMP)), $2)"
                                       : "_pg_formatted($1, $2)";
  });
}

void AddReading(Meanings& meanings) {
  meanings.Native("to_date", [templates = Templates()](Bytes text, Bytes pattern) mutable {
    NoteWork(pattern.size());
    return DateValue{CheckedDate(ReadMoment(text, templates(pattern)).days)};
  });
  AddZoned(meanings, "_pg_read_instant",
           [templates = Templates()](ZoneClock& clock, Bytes text, Bytes pattern) mutable {
             NoteWork(pattern.size());
             const MomentRead read = ReadMoment(text, templates(pattern));
             const int64_t instant = read.seconds_east
                                         ? MomentAt(read.days, read.micros - *read.seconds_east * kMicrosPerSecond)
                                         : clock.Instant(MomentAt(read.days, read.micros));
             return TimestampTzValue{RoundedMoment(instant, read.places)};
           });
  meanings.Sql("to_timestamp(text, text)", "_pg_read_instant($1, $2)");
}

}  // namespace

void AddFormatting(Meanings& meanings) {
  AddWriting(meanings);
  AddReading(meanings);
}

}  // namespace duckseal::postgres::functions

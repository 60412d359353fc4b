#pragma once

// Text as PostgreSQL reads it with the DateStyle 'ISO, MDY'. What is not understood is refused, never left to DuckDB.

#include "server/dialect/values/time_units.hpp"

namespace duckseal::postgres {

/// PostgreSQL rounds to microseconds. DuckDB has types with nanoseconds too.
enum class Precision : uint8_t { kMicroseconds, kNanoseconds };

/// Respells a date, a time or a timestamp for DuckDB's cast. A type without a time zone ignores one that is given.
std::string MomentForDuckDb(Oid type, Bytes text, Precision precision = Precision::kMicroseconds);

/// The fields after an interval's type. The last is what a bare number counts.
struct IntervalFields {
  TimeUnit first = TimeUnit::kYear;
  TimeUnit last = TimeUnit::kSecond;

  /// Takes "day", "day to minute" or the like.
  static IntervalFields Named(Bytes words);
};
Interval ParseInterval(Bytes text, IntervalFields fields = {});

}  // namespace duckseal::postgres

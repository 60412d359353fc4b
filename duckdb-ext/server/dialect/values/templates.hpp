#pragma once

// The templates of PostgreSQL's to_char, to_date and to_timestamp.

#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::postgres {

/// `local_micros` is the time on the clock, since 1970.
std::string FormatMoment(int64_t local_micros, int64_t seconds_east, Bytes pattern);
/// The same template for DuckDB's strptime.
std::string StrptimeFormat(Bytes pattern);

}  // namespace duckseal::postgres

#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/dialect/values/calendar.hpp"

namespace duckseal::postgres {

/// The clock of one time zone. It keeps the offsets that it has learnt, since DuckDB takes far longer to convert a
/// moment. Like PostgreSQL, it takes it that a zone changes its offset at most once in two days.
class ZoneClock {
 public:
  /// Gives the local moments of at most 2,048 instants.
  using Source = std::function<std::vector<int64_t>(const std::vector<int64_t>& instants)>;

  ZoneClock(std::string place, Source source) : place_(std::move(place)), source_(std::move(source)) {}

  /// As DuckDB calls it.
  const std::string& Place() const { return place_; }

  // Each leaves an infinite moment as it is.

  int64_t Local(int64_t instant);
  /// A time that the clock shows twice is the later one. One that it skips has the offset from before.
  int64_t Instant(int64_t local);
  /// Months and days keep the time on the clock, and hours do not.
  int64_t Shifted(int64_t instant, const Interval& interval);

 private:
  /// In microseconds to the east, and from that instant on.
  struct Offset {
    int64_t since;
    int64_t micros;
  };

  /// A day with one offset throughout.
  struct SteadyDay {
    int64_t day = INT64_MIN;
    int64_t micros = 0;
  };
  static constexpr size_t kSteadyDaysKept = 4096;

  int64_t OffsetAt(int64_t instant);
  int64_t LookUp(int64_t instant, SteadyDay& steady);
  std::vector<Offset> Learn(int64_t period) const;

  std::string place_;
  Source source_;
  std::unordered_map<int64_t, std::vector<Offset>> periods_;
  /// Each has the place that its number gives it. Most rows are answered from here.
  std::vector<SteadyDay> steady_days_{kSteadyDaysKept};
};

}  // namespace duckseal::postgres

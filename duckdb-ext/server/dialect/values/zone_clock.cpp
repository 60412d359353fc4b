#include "server/dialect/values/zone_clock.hpp"

#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/moment_arithmetic.hpp"

namespace duckseal::postgres {
namespace {

constexpr int64_t kDaysPerPeriod = 64;
constexpr int64_t kMicrosPerPeriod = kDaysPerPeriod * kMicrosPerDay;
/// Those of 11,000 years.
constexpr size_t kMostPeriodsKept = 65'536;
constexpr size_t kStepsToLearn = 100'000;

/// It leaves room for a period and an offset on either side.
void RequireInRange(int64_t moment) { CheckedMoment(Int128{moment} + Int128{2} * kMicrosPerPeriod); }

}  // namespace

int64_t ZoneClock::Local(int64_t instant) {
  if (!IsFiniteMoment(instant)) return instant;
  RequireInRange(instant);
  return instant + OffsetAt(instant);
}

int64_t ZoneClock::Instant(int64_t local) {
  if (!IsFiniteMoment(local)) return local;
  RequireInRange(local);
  const int64_t before = OffsetAt(local - kMicrosPerDay);
  const int64_t after = OffsetAt(local + kMicrosPerDay);
  return CheckedMoment(local - (before == after || OffsetAt(local - after) == after ? after : before));
}

int64_t ZoneClock::Shifted(int64_t instant, const Interval& interval) {
  if (interval.months != 0) instant = Instant(postgres::Shifted(Local(instant), {interval.months, 0, 0}));
  if (interval.days != 0) instant = Instant(postgres::Shifted(Local(instant), {0, interval.days, 0}));
  return postgres::Shifted(instant, {0, 0, interval.micros});
}

int64_t ZoneClock::OffsetAt(int64_t instant) {
  const int64_t day = FloorDivide(instant, kMicrosPerDay);
  SteadyDay& steady = steady_days_[static_cast<size_t>(day) % kSteadyDaysKept];
  return steady.day == day ? steady.micros : LookUp(instant, steady);
}

int64_t ZoneClock::LookUp(int64_t instant, SteadyDay& steady) {
  const int64_t period = FloorDivide(instant, kMicrosPerPeriod);
  auto found = periods_.find(period);
  if (found == periods_.end()) {
    if (periods_.size() == kMostPeriodsKept) periods_.clear();
    found = periods_.emplace(period, Learn(period)).first;
  }
  int64_t micros = 0;
  const int64_t day = FloorDivide(instant, kMicrosPerDay);
  bool is_steady = true;
  for (const Offset& offset : found->second) {
    if (offset.since <= instant) micros = offset.micros;
    if (FloorDivide(offset.since, kMicrosPerDay) == day && offset.since % kMicrosPerDay != 0) is_steady = false;
  }
  if (is_steady) steady = {day, micros};
  return micros;
}

std::vector<ZoneClock::Offset> ZoneClock::Learn(int64_t period) const {
  NoteWork(kStepsToLearn);
  std::vector<int64_t> days;
  for (int64_t day = 0; day <= kDaysPerPeriod; day++) days.push_back(period * kMicrosPerPeriod + day * kMicrosPerDay);
  const std::vector<int64_t> locals = source_(days);

  std::vector<Offset> offsets = {{days[0], locals.at(0) - days[0]}};
  for (size_t day = 1; day < days.size(); day++) {
    Offset next = {days[day], locals.at(day) - days[day]};
    if (next.micros == offsets.back().micros) continue;
    // It changed at some second of the day before.
    for (int64_t step = kMicrosPerSecond << 16U; step >= kMicrosPerSecond; step /= 2) {
      const int64_t earlier = next.since - step;
      if (earlier > days[day - 1] && source_({earlier}).at(0) - earlier == next.micros) next.since = earlier;
    }
    offsets.push_back(next);
  }
  return offsets;
}

}  // namespace duckseal::postgres

#pragma once

// Kernels that know the session's time zone. Each is a function of DuckDB's, which templates call by its name.

#include "server/dialect/typing/meanings.hpp"
#include "server/dialect/values/zone_clock.hpp"

namespace duckseal::postgres {

/// The kernel may use the clock for as long as it lives.
using ZonedKernel = std::function<Kernel(ZoneClock& clock)>;
void RegisterZoned(Meanings& meanings, const std::string& name, const ZonedKernel& kernel);

template <class Function, class Result, class... Arguments>
ZonedKernel WithClock(Function function, const std::function<Result(ZoneClock&, Arguments...)>* /*signature*/) {
  return [function](ZoneClock& clock) {
    return KernelOf([call = function, &clock](Arguments... arguments) mutable { return call(clock, arguments...); });
  };
}

/// `function` is as for `KernelOf`, with a `ZoneClock&` before its arguments.
template <class Function>
void AddZoned(Meanings& meanings, const std::string& name, Function function) {
  RegisterZoned(meanings, name, WithClock(function, static_cast<decltype(std::function(function))*>(nullptr)));
}

}  // namespace duckseal::postgres

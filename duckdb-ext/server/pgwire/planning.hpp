#pragma once

#include <algorithm>
#include <memory>

#include "allocators/planning_stop.hpp"
#include "server/pgwire/channel.hpp"

namespace duckseal::postgres {

/// Makes a connection's parsing, rewriting, binding and optimising end when it is cancelled, or takes too much memory.
class Planning {
 public:
  Planning(Channel& channel, uint64_t memory_limit) : channel_(channel) {
    // Planning computes constants too, and copies them several times.
    constexpr uint64_t kLeastBytes = uint64_t{384} << 20U;
    // A few of DuckDB's loops over a plan allocate nothing. This keeps them short on a large server too.
    constexpr uint64_t kMostBytes = uint64_t{1} << 30U;
    watch_->most_bytes = static_cast<int64_t>(std::clamp(memory_limit, kLeastBytes, kMostBytes));
  }

  /// For the channel to call, again and again, while the statement is to stop.
  auto Stopper() const {
    return [watch = watch_] { watch->requests++; };
  }

  /// Any allocation in `work` may throw, so it must not write to the audit log or the client.
  template <class Work>
  auto Run(const Work& work) {
    try {
      auto result = Watched(work);
      RequireNotStopped();
      return result;
    } catch (const std::exception&) {
      RequireNotStopped();
      throw;
    }
  }

 private:
  template <class Work>
  auto Watched(const Work& work) {
    struct Ending {
      ~Ending() { planning_stop::Exchange(nullptr); }
    };
    watch_->requests = 0;
    watch_->was_stopped = watch_->was_too_large = false;
    planning_stop::Exchange(watch_.get(), true);
    const Ending ending;
    return work();
  }

  void RequireNotStopped() const {
    channel_.CheckCancelled();
    if (!watch_->was_too_large) return;
    throw SqlError("53200", "the statement takes more than " + std::to_string(watch_->most_bytes >> 20U) +
                                " MiB to plan. Split it, or put its constants into a temporary table or an array");
  }

  Channel& channel_;
  const std::shared_ptr<planning_stop::Watch> watch_ = std::make_shared<planning_stop::Watch>();
};

}  // namespace duckseal::postgres

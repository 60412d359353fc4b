#include "server/dialect/values/cancellation.hpp"

#include <utility>

namespace duckseal::postgres {
namespace {

constexpr size_t kStepsBetweenChecks = 1U << 18U;

thread_local CancellationScope* innermost = nullptr;

}  // namespace

void NoteWork(size_t steps) {
  CancellationScope* const scope = innermost;
  if (scope == nullptr || (scope->steps_ += steps + 1) < kStepsBetweenChecks) return;
  scope->steps_ = 0;
  if (scope->is_cancelled_()) throw WorkCancelled();
}

CancellationScope::CancellationScope(std::function<bool()> is_cancelled)
    : is_cancelled_(std::move(is_cancelled)), outer_(std::exchange(innermost, this)) {}

CancellationScope::~CancellationScope() { innermost = outer_; }

}  // namespace duckseal::postgres

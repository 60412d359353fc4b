// DuckDB tells a connection's registered states of each task that a thread starts and stops for it.

#include <optional>

#include "allocators/planning_stop.hpp"
#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "duckdb/main/client_context_state.hpp"
#include "engine/machine.hpp"
#include "engine/memory_meter.hpp"

namespace duckseal {
namespace {

/// A task may run others while it waits for them. The outermost one decides.
struct RunningTask {
  size_t depth = 0;
  std::shared_ptr<MemoryMeter> meter;
  std::optional<MemoryMeter::Scope> scope;
  planning_stop::Watch* paused_watch = nullptr;
  std::optional<Machine::Turn> turn;
};

thread_local RunningTask task;

class TaskCharges final : public duckdb::ClientContextState {
 public:
  void ChargeTo(const std::shared_ptr<MemoryMeter>& meter) {
    const std::lock_guard lock(mutex_);
    meter_ = meter;
  }

  void OnTaskStart(duckdb::ClientContext& /*context*/) override {
    if (task.depth++ > 0) return;
    task.paused_watch = planning_stop::Exchange(nullptr);  // A task looks for interrupts by itself.
    task.turn.emplace();
    const std::lock_guard lock(mutex_);
    task.meter = meter_.lock();
    if (task.meter) task.scope.emplace(*task.meter);
  }

  void OnTaskStop(duckdb::ClientContext& /*context*/) override {
    if (--task.depth > 0) return;
    task.turn.reset();
    task.scope.reset();
    task.meter.reset();
    // The task has probably seen the interrupt, and what follows it needs the time to clean up.
    if (task.paused_watch != nullptr) task.paused_watch->requests = 0;
    planning_stop::Exchange(task.paused_watch);
  }

 private:
  std::mutex mutex_;
  std::weak_ptr<MemoryMeter> meter_;
};

}  // namespace

void ChargeTasks(void* factory, const std::shared_ptr<MemoryMeter>& meter) {
  duckdb::ClientContext& context = *static_cast<duckdb::capiv2::CV2Factory*>(factory)->TryGetClientContext();
  context.registered_state->GetOrCreate<TaskCharges>("duckseal_charges")->ChargeTo(meter);
}

}  // namespace duckseal

#pragma once

// DuckDB looks for an interrupt only between chunks of rows, and one value can take long to compute.

#include <cstddef>
#include <functional>

namespace duckseal::postgres {

/// Call it in any loop that a small input can make long, with a rough count of the steps since the last call. It throws
/// once the query has been cancelled.
void NoteWork(size_t steps);

/// While it lives, `NoteWork` on this thread asks `is_cancelled` now and then.
class CancellationScope {
 public:
  explicit CancellationScope(std::function<bool()> is_cancelled);
  ~CancellationScope();
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;

 private:
  friend void NoteWork(size_t steps);

  std::function<bool()> is_cancelled_;
  CancellationScope* outer_;
  size_t steps_ = 0;
};

/// It is no SqlError, so that TRY_CAST does not take it for a bad value.
struct WorkCancelled : std::exception {};

}  // namespace duckseal::postgres

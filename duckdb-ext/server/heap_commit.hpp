#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "server/thread_pool.hpp"

namespace duckseal::server {

/// With EDMM, adds the roles' heap to the enclave while the server already answers, so that queries need not grow it.
///
/// It allocates and touches blocks, and frees them all at the end. What others allocate meanwhile counts towards the
/// goal, so it never holds memory that the plan has for them. Gramine adds pages under one lock, so a second thread
/// would only wait, and the pauses between steps leave that lock to an unlock or a query.
class HeapCommit {
 public:
  explicit HeapCommit(uint64_t size);

  /// How many threads the pool needs beside those of its other tasks.
  size_t ThreadsNeeded() const { return is_done_ ? 0 : 1; }
  /// Starts the next step unless one is running. An arena cannot use what another has freed, so the steps go round the
  /// threads that will run the queries.
  void Tick(ThreadPool& pool);

 private:
  void Step() noexcept;
  /// Returns false when there is nothing more to add.
  bool AddBlock();

  const uint64_t size_;
  /// The heap's size in use at which it stops.
  const uint64_t goal_;
  std::vector<std::unique_ptr<char[]>> blocks_;
  std::atomic<bool> is_stepping_{false};
  std::atomic<bool> is_done_;
};

}  // namespace duckseal::server

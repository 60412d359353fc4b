#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace duckseal::server {

/// Threads that are all made at start. Later there may be no address space for a stack, since the heap never gives any
/// back; and under Gramine a new thread costs an internal TLS handshake.
class ThreadPool {
 public:
  /// Each thread calls `on_start` first.
  ThreadPool(size_t size, void (*on_start)());
  /// Waits for the running tasks.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// The task waits if every thread is busy. It must not throw.
  void Run(std::function<void()> task);

 private:
  void Work();
  void Stop();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace duckseal::server

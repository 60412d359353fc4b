#include "server/thread_pool.hpp"

#include <system_error>

#include "core/base/error.hpp"

namespace duckseal::server {

ThreadPool::ThreadPool(size_t size, void (*on_start)()) {
  threads_.reserve(size);
  try {
    while (threads_.size() < size) {
      threads_.emplace_back([this, on_start] {
        on_start();
        Work();
      });
    }
  } catch (const std::system_error&) {
    Stop();
    throw Error(
        "the server's threads could not be started. Raise memory or the limit on tasks, or lower "
        "max_connections");
  }
}

ThreadPool::~ThreadPool() { Stop(); }

void ThreadPool::Stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::Run(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

void ThreadPool::Work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace duckseal::server

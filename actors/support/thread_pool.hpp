#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "messages/support/runner.hpp"

namespace troupe {

class ThreadPool : public Runner {
 public:
  /// Waits for the tasks that are running, and drops the rest.
  virtual void stop() = 0;
};

/// A node's own threads, for the work of callers that do not wait. Its queue is bounded by the
/// calls and collectives that sessions admit.
class OwnThreadPool final : public ThreadPool {
 public:
  /// It starts one thread now, and the others when they are needed and the system allows.
  explicit OwnThreadPool(int max_threads);
  OwnThreadPool(const OwnThreadPool&) = delete;
  OwnThreadPool& operator=(const OwnThreadPool&) = delete;
  ~OwnThreadPool() override { stop(); }

  void post(Task task) override;
  void stop() override;

 private:
  void serve();
  /// Waits for a task. It is empty when the threads are to stop.
  Task take(std::condition_variable& wake);

  std::size_t max_threads_;
  std::mutex mutex_;
  std::deque<Task> tasks_;
  /// The thread that became idle last is woken first, because its caches are warm.
  std::vector<std::condition_variable*> idle_threads_;
  bool stopped_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace troupe

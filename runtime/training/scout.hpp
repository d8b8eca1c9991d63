#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "troupe/trainer.hpp"

namespace troupe {

/// Knows the nodes of a job, and looks for those that are not in it. Each search has a thread of
/// its own, so that a frozen node delays neither the others nor the training. Any thread may use
/// it.
class Scout {
 public:
  static constexpr std::size_t max_nodes = 256;
  static constexpr std::chrono::milliseconds retry_interval{200};

  /// The `first` nodes count as found, and are never given up. `patience` is for one attempt.
  Scout(Environment environment, const std::vector<std::string>& first, Timeout patience);

  /// Starts to look for a node, unless it is known. One that came this way is forgotten as soon as
  /// it does not answer. Throws ResourceExhausted if there are too many.
  void offer(const std::string& node);
  /// These two are as in Crew.
  void seek(const std::string& node, Timeout pause);
  std::vector<std::string> arrivals(Timeout patience, const std::stop_token& stop);

 private:
  struct Known {
    bool is_first = false;
    bool is_given_up = false;
    std::jthread search;
  };

  void start_search(const std::string& node, Known& known, Timeout pause);
  void search(const std::string& node, Known& known, Timeout pause, const std::stop_token& stop);
  bool answers(const std::string& node, const std::stop_token& stop) const;

  Environment environment_;
  Timeout patience_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::string> found_;
  /// Last, so that its threads end before the rest is destroyed.
  std::map<std::string, Known> known_;
};

}  // namespace troupe

#pragma once

#include <mutex>

#include "devices/plan/compile/program.hpp"
#include "troupe/run_metadata.hpp"

namespace troupe {

/// Collects the metadata of runs, from any thread.
class MetadataCollector {
 public:
  static constexpr std::size_t max_graphs = 1024;
  /// Of kernels, and of activities.
  static constexpr std::size_t max_spans = 100'000;

  /// Takes the graphs that were collected when it was built, unless they have been taken.
  void add_graphs_of(const Program& program);
  void add(RunMetadata::NodeStats stats);
  void add(RunMetadata::Activity activity);
  /// What another process has recorded.
  void add(RunMetadata other);
  RunMetadata metadata() const;
  /// The same, and starts anew.
  RunMetadata take();
  std::chrono::steady_clock::time_point made_at() const { return made_at_; }

 private:
  std::chrono::steady_clock::time_point made_at_ = std::chrono::steady_clock::now();
  mutable std::mutex mutex_;
  RunMetadata metadata_;
};

}  // namespace troupe

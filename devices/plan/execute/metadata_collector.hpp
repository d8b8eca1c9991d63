#pragma once

#include <mutex>

#include "devices/plan/compile/program.hpp"
#include "troupe/run_metadata.hpp"

namespace troupe {

/// Collects the RunMetadata of calls. It is thread-safe.
class MetadataCollector {
 public:
  static constexpr std::size_t max_graphs = 1024;
  /// The most kernel timings, and separately the most activities, that are kept.
  static constexpr std::size_t max_spans = 100'000;

  /// Takes the graphs that were listed when `program` was built, unless another call has taken
  /// them.
  void add_graphs_of(const Program& program);
  void add(RunMetadata::NodeStats stats);
  void add(RunMetadata::Activity activity);
  /// Merges the metadata of another process.
  void add(RunMetadata other);
  RunMetadata metadata() const;
  /// Returns the metadata, and clears it.
  RunMetadata take();
  std::chrono::steady_clock::time_point made_at() const { return made_at_; }

 private:
  std::chrono::steady_clock::time_point made_at_ = std::chrono::steady_clock::now();
  mutable std::mutex mutex_;
  RunMetadata metadata_;
};

}  // namespace troupe

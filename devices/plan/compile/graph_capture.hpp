#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "devices/core/device_stream.hpp"
#include "devices/plan/compile/plan.hpp"

// Launches sequences of GPU kernels as CUDA graphs. A captured graph has fixed addresses, but the
// arguments, variables and results of each execution have new ones. So captured kernels work in a
// workspace of their own, and those tensors are copied in and out.
namespace troupe {

class CaptureWorkspace;

/// Consecutive kernels that are worth capturing as one graph.
struct CaptureSegment {
  /// The index after the segment's last instruction.
  std::size_t end = 0;
  /// The storages that are copied into the workspace before the launch, and out of it afterwards.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

/// A plan's segments, and the workspaces that they are captured in. It is thread-safe.
class GraphCaptureCache final : public EvictableCache,
                                public std::enable_shared_from_this<GraphCaptureCache> {
 public:
  static constexpr int max_workspaces = 4;

  /// Returns null unless the plan's device can capture graphs, and the plan has a segment.
  static std::shared_ptr<GraphCaptureCache> of(const Plan& plan);
  explicit GraphCaptureCache(const Plan& plan);

  /// Returns a workspace that belongs to the caller until it is dropped. Returns null for the
  /// plan's first execution, in which libraries initialise themselves, and if all workspaces are in
  /// use or memory is short.
  std::shared_ptr<CaptureWorkspace> acquire(Device& device);
  /// Frees the workspaces that are not in use.
  void release() override;

  /// How many captured graphs have been launched.
  std::int64_t launch_count() const { return launch_count_; }

 private:
  friend class CaptureWorkspace;

  void try_add_segment(const Plan& plan, std::size_t first, std::size_t end);
  std::shared_ptr<CaptureWorkspace> take_or_allocate(Device& device);

  /// The segments, by the index of their first instruction.
  std::map<std::size_t, CaptureSegment> segments_;
  /// The offset in a workspace of each copied tensor, by storage. The arena comes before them.
  std::map<int, std::size_t> offsets_;
  std::size_t bytes_;
  std::atomic<std::int64_t> launch_count_ = 0;

  std::mutex mutex_;
  std::vector<std::shared_ptr<CaptureWorkspace>> idle_;
  int workspaces_ = 0;
  /// How many more executions go without a workspace, and how many will after the next eviction.
  std::int64_t uncaptured_runs_ = 1;
  std::int64_t backoff_ = 2;
};

/// Memory for one execution at a time, and the graphs that were captured with its addresses.
class CaptureWorkspace {
 public:
  CaptureWorkspace(GraphCaptureCache& cache, std::shared_ptr<Buffer> memory)
      : cache_(&cache), memory_(std::move(memory)) {}

  /// The plan's arena is at the start of this memory.
  const std::shared_ptr<Buffer>& memory() const { return memory_; }

  /// If a segment starts at instruction `next`, launches it, moves `next` past it and returns true.
  /// `tensors` are the execution's, by storage.
  bool launch_segment(const Plan& plan, std::size_t& next, std::span<Tensor> tensors);

 private:
  std::byte* address_of(int storage) const {
    return memory_->data() + cache_->offsets_.at(storage);
  }
  void launch_kernels(const Plan& plan, std::span<const Plan::Instruction> kernels) const;

  GraphCaptureCache* cache_;
  std::shared_ptr<Buffer> memory_;
  /// The graphs, by first instruction. An entry is null if its segment could not be captured.
  std::map<std::size_t, std::unique_ptr<CapturedGraph>> graphs_;
};

}  // namespace troupe

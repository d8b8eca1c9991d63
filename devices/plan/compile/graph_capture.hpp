#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "devices/core/device_stream.hpp"
#include "devices/plan/compile/plan.hpp"

// A recording knows addresses, and a run's arguments, variables and results have new ones each
// time. So recorded kernels work in a memory of their own, and those tensors are copied in and out.
namespace troupe {

class Workspace;

/// Consecutive kernels that are worth a recording.
struct Stretch {
  /// The instruction after its last.
  std::size_t end = 0;
  /// The storages of the tensors that are copied in before it, and out after it.
  std::vector<int> taken;
  std::vector<int> given;
};

/// A plan's stretches, and the workspaces that they were recorded in. Any thread may use it.
class Replays final : public EvictableCache, public std::enable_shared_from_this<Replays> {
 public:
  static constexpr int max_workspaces = 4;

  /// Null unless the plan's device can record, and it has a stretch.
  static std::shared_ptr<Replays> of(const Plan& plan);
  explicit Replays(const Plan& plan);

  /// A workspace that is the caller's until it is dropped. Null on the plan's first run, in which
  /// libraries set themselves up, and when all are in use or memory is short.
  std::shared_ptr<Workspace> lease(Device& device);
  /// Frees the workspaces that are not in use.
  void release() override;

  /// How many recordings have been queued.
  std::int64_t count() const { return count_; }

 private:
  friend class Workspace;

  void consider(const Plan& plan, std::size_t first, std::size_t end);
  std::shared_ptr<Workspace> take_or_make(Device& device);

  /// By their first instruction.
  std::map<std::size_t, Stretch> stretches_;
  /// Where in a workspace the stretches' tensors lie, by storage. The arena comes before them.
  std::map<int, std::size_t> places_;
  std::size_t bytes_;
  std::atomic<std::int64_t> count_ = 0;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Workspace>> idle_;
  int workspaces_ = 0;
  /// The runs that are to go without one yet, and how many will after the next shortage.
  std::int64_t plain_runs_ = 1;
  std::int64_t backoff_ = 2;
};

/// The memory of one run at a time, and the recordings that know it.
class Workspace {
 public:
  Workspace(Replays& replays, std::shared_ptr<Buffer> memory)
      : replays_(&replays), memory_(std::move(memory)) {}

  /// It starts with the plan's arena.
  const std::shared_ptr<Buffer>& memory() const { return memory_; }

  /// If a stretch starts at instruction `next`, queues it, moves `next` past it and returns true.
  /// `tensors` are the run's, by storage.
  bool replay(const Plan& plan, std::size_t& next, std::span<Tensor> tensors);

 private:
  std::byte* place_of(int storage) const { return memory_->data() + replays_->places_.at(storage); }
  void launch(const Plan& plan, std::span<const Plan::Instruction> kernels) const;

  Replays* replays_;
  std::shared_ptr<Buffer> memory_;
  /// By first instruction. Null for a stretch that could not be recorded.
  std::map<std::size_t, std::unique_ptr<CapturedGraph>> recordings_;
};

}  // namespace troupe

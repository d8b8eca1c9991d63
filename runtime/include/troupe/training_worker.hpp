#pragma once

#include <optional>

#include "troupe/node.hpp"
#include "troupe/trainer.hpp"

namespace troupe {

struct TrainingWorkerOptions {
  /// Where the job's other processes reach the node, if not at `Node::address`.
  std::string address{};
  /// It refuses a trainer that has another, and names the difference. It must not be empty.
  JobIdentity identity{};
  /// As in TrainerOptions.
  std::string signature = "train";
  std::string evaluation_signature{};

  /// Rows `first` to `first + count` of a step's batch. It is called on a thread of the worker's, a
  /// few steps ahead, and again for the same step after a failure. Without it, rows are sent.
  std::function<NamedTensors(std::int64_t step, std::int64_t first, std::int64_t count)> rows{};
  /// As EvaluationRows::read, on the same thread.
  std::function<NamedTensors(std::int64_t first, std::int64_t count)> evaluation_rows{};
};

/// Makes a node a worker of one training job, which reads its own rows, and keeps the job's state
/// for as long as it exists, whichever Trainer coordinates it. Any thread may use it.
class TROUPE_API TrainingWorker {
 public:
  struct Standing {
    bool has_trainer = false;
    /// The greatest term that it has heard of.
    std::uint64_t term = 0;
    /// The steps that its state includes, if it has one.
    std::optional<std::int64_t> step;
    /// Set when its part in the job is over: OK if the job has ended well, or has let it leave.
    std::optional<Status> end;
  };

  /// A node can have one at a time.
  TrainingWorker(const Node& node, const SavedModel& saved, TrainingWorkerOptions options);
  TrainingWorker(const TrainingWorker&) = delete;
  TrainingWorker& operator=(const TrainingWorker&) = delete;
  ~TrainingWorker();

  std::string address() const;
  Standing standing() const;
  /// Its own copy, to save when no trainer can. Throws Unavailable if it has none.
  TrainingState state(Timeout timeout = default_timeout) const;
  /// Asks the trainer, if there is one, to stop the whole job. To leave it, drain the node.
  void request_stop() const;

 private:
  friend struct Access;
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace troupe

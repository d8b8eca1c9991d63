#pragma once

#include <optional>

#include "runtime/training/elastic_step.hpp"
#include "runtime/training/node_prober.hpp"
#include "troupe/group.hpp"
#include "troupe/model.hpp"

namespace troupe {

/// The pool of real nodes. Each epoch has a context of its own, and so new sessions. Nothing that
/// an old session still does, on a node that resumes or behind a partition, can reach the job.
class NodeWorkerPool final : public WorkerPool {
 public:
  /// The empty address stands for this process.
  NodeWorkerPool(const Environment& environment, ElasticStep step, TrainerOptions options);

  const ElasticStep& step() const { return step_; }
  NodeProber& prober() { return prober_; }

  void add_worker(const std::string& node, const TrainingState& state) override;
  void form_group() override;
  void start(std::int64_t step) override;
  void await(std::int64_t step) override;
  TrainingStep pop_result(std::int64_t step) override;
  void abort_epoch() override;
  std::int64_t last_committed_step(int rank) override;
  TrainingState fetch(int rank) override;
  void reset() override;

  void start_probing(const std::string& node, Timeout pause) override;
  std::vector<std::string> take_reachable(Timeout timeout, const std::stop_token& stop) override;
  Time now() const override { return Time::clock::now(); }

 private:
  struct Member {
    std::string task;
    Model model;
    Function step;
  };

  struct Epoch {
    Epoch(const Environment& environment, const TrainerOptions& options)
        : context(environment, {.timeout = options.timeout}) {
      context.collect_metadata(options.collects_metadata);
    }

    Context context;
    std::vector<Member> members;
    std::optional<Group> group;
    /// Keyed by step, and then indexed by rank.
    std::map<std::int64_t, std::vector<Pending>> calls;
  };

  const NamedTensors& batch_of(std::int64_t step);

  Environment environment_;
  ElasticStep step_;
  TrainerOptions options_;
  /// A step's batch is kept until the step is applied, because it may be run again.
  std::map<std::int64_t, NamedTensors> batches_;
  std::optional<Epoch> epoch_;
  NodeProber prober_;
};

}  // namespace troupe

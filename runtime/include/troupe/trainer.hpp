#pragma once

#include "troupe/environment.hpp"
#include "troupe/options.hpp"
#include "troupe/saved_model.hpp"
#include "troupe/training_step.hpp"

namespace troupe {

class TrainingWorker;

/// All that a job needs to go on after a step.
struct TrainingState {
  std::int64_t step = 0;
  /// The checkpoint's variables.
  NamedTensors variables;
  /// The positions of the step's stateful random ops.
  std::vector<std::int64_t> random_streams;
};

/// A state that a member has set aside, and that travels while the steps go on.
class TROUPE_API PendingState {
 public:
  /// Waits for it, on any thread, and may be called once. If that member is lost meanwhile, the
  /// state is that of a later step. Throws Unavailable if no member has any.
  TrainingState get() const;

 private:
  friend class Trainer;
  struct Impl;
  explicit PendingState(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

/// Rows to evaluate, which the members divide among them batch by batch.
struct EvaluationRows {
  std::int64_t rows = 0;
  /// The last batch may be shorter.
  std::int64_t batch_rows = 0;
  /// If it is null, each TrainingWorker reads its own.
  std::function<NamedTensors(std::int64_t first, std::int64_t count)> read{};
  /// Called for each batch, in order.
  std::function<void(const NamedTensors& outputs, std::int64_t rows)> on_batch{};
};

struct TrainerOptions {
  /// The step. Its inputs `group_size` and `group_key` are fed by the trainer.
  std::string signature = "train";
  /// The first members, as "HOST:PORT". One that is lost is taken on again when it responds.
  /// Without any, and without `listen`, this process is the only member, under the empty address.
  std::vector<std::string> nodes{};
  /// Where further nodes ask to join, and clients reach this process as a node. This and `insecure`
  /// are as in NodeOptions: without it or TLS, nodes on this host must be this user's.
  std::string listen{};
  bool insecure = false;
  /// On each member, as in "GPU:0".
  std::string device{};
  /// With fewer members, the trainer waits for more.
  int min_members = 1;
  /// How many steps have already been applied to the model's variables.
  std::int64_t steps_done = 0;
  /// What Trainer::random_streams gave after those steps. Without it, the step's stateful random
  /// ops go on with other numbers than an unbroken job would draw.
  std::vector<std::int64_t> random_streams{};
  /// For the random ops that have no seed of their own.
  std::uint64_t seed = 0;
  /// For each call, and for each wait for members.
  Timeout timeout = default_timeout;
  EnvironmentOptions environment{};
  /// As Context::collect_metadata.
  bool collects_metadata = false;

  /// The global batch of a step, whose rows are cut among the members. It is asked for once for
  /// each step, in order, a few steps ahead. Like `on_step` and `on_event`, it is called within the
  /// trainer's calls, and must not use the trainer. If it throws, the job fails after the step
  /// before.
  std::function<NamedTensors(std::int64_t step)> batch{};
  /// Called once for each step, in order. What `on_step` or `on_event` throws, `train_until` throws
  /// once the steps under way have ended, and it can then be called again.
  std::function<void(const TrainingStep&)> on_step{};
  std::function<void(const TrainingEvent&)> on_event{};

  /// The signature that `evaluate` runs, if any.
  std::string evaluation_signature{};
  /// The rows of every batch. With it, a TrainingWorker reads its own share, and `batch` is asked
  /// only while some member cannot.
  std::int64_t batch_rows = 0;
  /// Members that are TrainingWorkers must have this identity.
  JobIdentity identity{};

  // For a job whose processes each have a TrainingWorker, and can each coordinate it.

  /// This process's own, which must outlive the trainer. Its node takes the place of `listen`,
  /// `insecure` and `environment`. The trainer goes on from the workers' state if they have a later
  /// one than the model's, and `nodes` need not answer.
  const TrainingWorker* worker = nullptr;
  /// Workers obey only the greatest term that they have heard of. No two trainers may share one.
  std::uint64_t term = 1;
  /// How many workers a job that has not begun waits for, up to `timeout`.
  int expected_members = 0;
  /// Whether `nodes` are all workers that are alive, as in `Trainer::set_live_nodes`.
  bool knows_live_nodes = false;
};

/// Repeats a data-parallel training step on nodes that may die, freeze and join. Each batch is
/// applied exactly once, for as long as one member with the current state lives. One thread at a
/// time may use it.
class TROUPE_API Trainer {
 public:
  /// Where a trainer has found its job.
  struct Start {
    /// Whether the workers had taken steps already. `on_step` then begins by repeating up to
    /// 16 of their last steps, which the trainer before may not have reported.
    bool is_takeover = false;
    /// The step that they go on from.
    std::int64_t step = 0;
  };

  /// Gives each of the first members the model, and throws if one cannot take it. With a `worker`,
  /// that is left to `gather`.
  Trainer(const SavedModel& saved, const TrainerOptions& options);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  /// Dismisses the members, unless there is a `worker`: then they wait for another trainer.
  ~Trainer();

  /// Waits until the first members have the job's state. Throws Cancelled if `stop` fires.
  Start gather(const std::stop_token& stop = {});
  /// Ends the job on all workers, and tells them `status`.
  void end_job(const Status& status);
  /// Replaces the nodes that it keeps trying to reach. It goes on only with at least half of them,
  /// so that a minority that is cut off stops. Any thread may call it.
  void set_live_nodes(std::vector<std::string> nodes);
  /// Whether a worker has called `request_stop`. `train_until` returns early when one does.
  bool is_asked_to_stop() const;
  /// Whether a worker has refused it for a trainer of a later term. Its calls then throw Aborted.
  bool is_deposed() const;

  /// "HOST:PORT", for `offer_node`. Empty unless it listens.
  std::string address() const;

  /// Returns when `step` has been applied, or once `stop` has fired and the steps under way have
  /// ended. After the job has failed, the trainer takes no more steps. A step fails, and changes
  /// nothing, if an output with "loss" in its name is not finite.
  void train_until(std::int64_t step, const std::stop_token& stop = {});
  std::int64_t steps_done() const;
  /// The checkpoint's variables after `steps_done` steps. Throws if they are lost.
  NamedTensors variables();
  /// The positions of the step's stateful random ops after `steps_done` steps.
  std::vector<std::int64_t> random_streams();
  /// Both, without waiting for them. The next step waits for a copy in a member's memory at most.
  PendingState snapshot();
  /// Runs the evaluation signature with the variables after `steps_done` steps.
  void evaluate(const EvaluationRows& evaluation, const std::stop_token& stop = {});

  /// Addresses, by rank.
  std::vector<std::string> members() const;
  /// One member's own copy, for checking that all agree. Throws if that member is lost.
  NamedTensors variables_of(int rank) const;
  /// A hash of each member's own copy, by rank. It is empty for a member that is lost.
  std::vector<std::string> hashes() const;
  /// Throws FailedPrecondition if the members' copies differ by more than rounding.
  void require_agreement() const;

 private:
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

/// Asks the trainer at `job` to take on the node at `node`, both "HOST:PORT". Asking for a member
/// changes nothing, so a node may ask every second, and so return after any loss.
TROUPE_API void offer_node(std::string_view job, std::string_view node,
                           const std::filesystem::path& tls_credentials = {},
                           Timeout timeout = std::chrono::seconds(10));

}  // namespace troupe

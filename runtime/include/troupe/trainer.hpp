#pragma once

#include "troupe/environment.hpp"
#include "troupe/options.hpp"
#include "troupe/run_metadata.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

/// A step that has been applied.
struct TrainingStep {
  /// One member's part in it.
  struct Share {
    /// 0 if the batch has fewer rows than there are members.
    std::int64_t rows = 0;
    /// Empty if the member's response was lost.
    NamedTensors outputs;
  };

  /// Counted from 1.
  std::int64_t number = 0;
  /// By rank.
  std::vector<Share> shares;
  /// If it is collected: what has been recorded since the step before, in this step or later ones.
  RunMetadata metadata;
};

struct TrainingEvent {
  /// "lost" for a node that is left out, "waiting" while there are too few members, and "formed"
  /// when they go on.
  std::string name;
  /// The steps applied so far.
  std::int64_t step = 0;
  /// Addresses: the one that is lost, or else the members' by rank.
  std::vector<std::string> nodes;
  std::string reason;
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
};

/// Repeats a data-parallel training step on nodes that may die, freeze and join. Each batch is
/// applied exactly once, for as long as one member with the current state lives. One thread at a
/// time may use it.
class TROUPE_API Trainer {
 public:
  /// Gives each of the first members the model, and throws if one cannot take it.
  Trainer(const SavedModel& saved, const TrainerOptions& options);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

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

  /// Addresses, by rank.
  std::vector<std::string> members() const;
  /// One member's own copy, for checking that all agree. Throws if that member is lost.
  NamedTensors variables_of(int rank) const;
  /// Throws FailedPrecondition if the members' copies differ by more than rounding.
  void require_agreement();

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

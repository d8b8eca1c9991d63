#include "train/rank.hpp"

#include <fmt/core.h>

#include <iostream>

#include "support/address.hpp"
#include "train/job.hpp"

namespace troupe::cli {
namespace {

class Rank {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::milliseconds poll_interval{20};
  static constexpr std::chrono::milliseconds offer_interval{200};
  static constexpr std::chrono::seconds max_offer_time{1};
  /// Ranks without a coordinator save one after the other, so that the first spares the rest.
  static constexpr std::chrono::milliseconds save_stagger{500};
  static constexpr int max_staggered_ranks = 10;
  static constexpr std::chrono::seconds save_interval{2};
  /// An election takes less than this.
  static constexpr std::chrono::seconds time_to_elect{8};
  /// How long a coordinator that has stepped down leaves the lease to the others.
  static constexpr std::chrono::seconds pause_after_term{1};
  /// How long a process without a state leaves the lease to those with one, once etcd is back.
  static constexpr std::chrono::seconds pause_after_outage{2};
  static constexpr std::chrono::milliseconds max_vacancy{1500};
  static constexpr std::chrono::seconds time_to_explain_wait{2};

  Rank(const TrainFlags& flags, const Placement& placement, Interruption& interruption)
      : flags_(&flags),
        placement_(&placement),
        interruption_(&interruption),
        inputs_(flags),
        checkpoints_(flags, inputs_.saved, inputs_.data, Checkpoints::Access::read),
        first_step_(checkpoints_.first_position().step),
        schedule_(flags, inputs_, checkpoints_.first_position()),
        node_({.listen = placement.listen,
               .advertise = placement.advertise,
               .insecure = flags.insecure,
               .environment = {.threads = flags.threads,
                               .tls_credentials = flags.tls,
                               .peer_timeout = Timeout(flags.peer_timeout_s)},
               .awaits_worker = true}),
        worker_(node_, inputs_.saved, worker_options()) {
    if (!inputs_.can_be_shared) {
      throw Error(
          Code::invalid_argument,
          fmt::format(
              "signature '{}' has no collective, so it trains on one worker only, and not under {}",
              flags.signature, placement.launcher));
    }
    if (!flags.etcd.empty()) election_.emplace(flags, placement.job, worker_.address());
  }

  void run() {
    say("a worker at " + worker_.address());
    while (!has_ended()) {
      if (interruption_->is_termination()) return leave();
      const bool is_interrupted = interruption_->token().stop_requested();
      if (worker_.standing().has_trainer) {
        heard_at_ = Clock::now();
        if (is_interrupted) worker_.request_stop();
      } else if (is_interrupted) {
        return leave();
      } else if (!await_coordinator()) {
        return;
      }
      if (const auto term = is_interrupted ? std::nullopt : campaign(); term && lead(*term)) return;
      std::this_thread::sleep_for(poll_interval);
    }
  }

 private:
  TrainingWorkerOptions worker_options() const {
    TrainingWorkerOptions options{
        .address = reachable_address(placement_->advertise, node_.address()),
        .identity = identity_of(*flags_, inputs_, checkpoints_.first_position()),
        .signature = flags_->signature,
        .evaluation_signature = std::string(evaluation_signature),
        .rows = std::bind_front(&Schedule::rows_of, &schedule_)};
    options.identity["the job's name"] = placement_->job;
    if (inputs_.evaluation) {
      options.evaluation_rows = std::bind_front(&EvaluationData::read, &*inputs_.evaluation);
    }
    return options;
  }

  void say(const std::string& text) const {
    const std::string name = placement_->size > 0
                                 ? fmt::format("rank {} of {}", placement_->rank, placement_->size)
                                 : "this process";
    std::cerr << fmt::format("{}: {}\n", name, text);
  }

  /// Throws if the job has failed, or has no place for this process.
  bool has_ended() const {
    const TrainingWorker::Standing standing = worker_.standing();
    const bool asks_etcd = election_ && !standing.end && !standing.has_trainer;
    const std::optional<Status> end = asks_etcd ? election_->standing().end : standing.end;
    if (!end || end->ok()) return end.has_value();
    // A worker that has refused a coordinator gives its reason the time to get there.
    std::this_thread::sleep_for(offer_interval);
    throw Error(*end);
  }

  // As the coordinator

  /// A term above any that this process knows of, even on the disk.
  std::uint64_t term_floor() const {
    const std::uint64_t saved = flags_->save.empty() ? 0 : Fence::last_term(flags_->save);
    const auto log = flags_->log.empty() ? std::nullopt : replaceable_log(flags_->log);
    const std::uint64_t logged = log ? Fence::last_term(log->parent_path(), log->filename()) : 0;
    return std::max({worker_.standing().term, saved, logged, last_term_});
  }

  /// The clock makes it greater than the terms of this rank's earlier processes.
  std::uint64_t term_without_etcd() const {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::max<std::uint64_t>(term_floor() + 1, now / std::chrono::microseconds(1));
  }

  std::optional<std::uint64_t> campaign() {
    if (Clock::now() < campaign_at_) return {};
    if (!election_)
      return placement_->rank == 0 ? std::optional(term_without_etcd()) : std::nullopt;
    const Standing standing = election_->standing();
    if (!standing.error.ok() && standing.error.code != Code::unavailable &&
        !worker_.standing().has_trainer) {
      throw Error(standing.error);
    }
    if (!standing.error.ok() && !worker_.standing().step) {
      campaign_at_ = Clock::now() + pause_after_outage;
      return {};
    }
    const bool is_vacant = standing.leader.empty() || standing.role != Role::follower;
    return is_vacant && standing.is_registered ? election_->campaign(term_floor()) : std::nullopt;
  }

  /// Returns false if another process has taken over.
  bool lead(std::uint64_t term) {
    last_term_ = term;
    if (placement_->size > 1 && !worker_.standing().step) {
      say(fmt::format("waiting up to {:g} s for the other ranks", flags_->timeout_s));
    }
    // A save that was there before this process began may be that of an earlier run.
    checkpoints_.look(checkpoints_.has_changed() && worker_.standing().step);
    try {
      Job(*flags_, inputs_, checkpoints_, *interruption_,
          Leadership{*placement_, worker_, election_ ? &*election_ : nullptr, term})
          .run();
      return true;
    } catch (const Deposed& deposed) {
      say(fmt::format("no longer the coordinator: {}", deposed.what()));
      require_progress(deposed.what());
    }
    checkpoints_.close();
    if (election_) election_->resign();
    campaign_at_ = Clock::now() + pause_after_term;
    // Rank 0 has no successor but itself, so it must not try for ever.
    if (election_ || worker_.standing().term == term) heard_at_ = Clock::now();
    return false;
  }

  /// Workers that reach etcd but not each other would otherwise pass the lease round for ever.
  void require_progress(const std::string& cause) {
    const std::int64_t step = worker_.standing().step.value_or(0);
    if (std::exchange(deposed_at_step_, step) != step) first_deposed_at_ = Clock::now();
    if (Clock::now() - first_deposed_at_ <= flags_->timeout()) return;
    throw Error(Code::unavailable,
                fmt::format("the job has not gone on for {:g} s: {}", flags_->timeout_s, cause));
  }

  // Without a coordinator

  /// Returns false if the job turns out to have finished. Throws after --timeout.
  bool await_coordinator() {
    const Clock::duration absence = Clock::now() - heard_at_;
    if (absence >= time_to_explain_wait && std::exchange(explained_, heard_at_) != heard_at_) {
      say(fmt::format("waiting for {}{}", coordinator_name(), cause_of_absence()));
    }
    const int earlier_ranks = std::clamp(placement_->rank - 1, 0, max_staggered_ranks);
    const auto delay =
        (election_ ? time_to_elect : std::chrono::seconds(0)) + (earlier_ranks * save_stagger);
    if (absence >= delay && Clock::now() >= save_at_) {
      save_own_state(false);
      save_at_ = Clock::now() + save_interval;
      if (has_finished_elsewhere()) return false;
    }
    if (!election_ && placement_->rank != 0 && placement_->nodes.empty()) offer_self();
    if (absence < flags_->timeout() + (election_ ? time_to_elect : std::chrono::seconds(0)))
      return true;
    save_own_state(!election_);
    checkpoints_.look(checkpoints_.has_changed());
    if (checkpoints_.first_position().step >= schedule_.last_step()) return false;
    throw Error(Code::unavailable,
                fmt::format("{} has not been heard from for {:g} s{}", coordinator_name(),
                            flags_->timeout_s, cause_of_absence()));
  }

  std::string coordinator_name() const {
    return election_ ? "the job's coordinator" : "rank 0 at " + placement_->coordinator;
  }

  std::string cause_of_absence() const {
    const Status cause = election_ ? election_->standing().error : offer_failure_;
    return cause.ok() ? "" : ": " + cause.message;
  }

  /// Whether the save, as last seen, shows that the others have gone on to the last step.
  bool has_finished_elsewhere() const {
    const std::int64_t saved = checkpoints_.first_position().step;
    return saved >= schedule_.last_step() && saved > worker_.standing().step.value_or(saved);
  }

  void offer_self() {
    if (Clock::now() < offer_at_) return;
    try {
      offer_node(placement_->coordinator, worker_.address(), flags_->tls, max_offer_time);
      offer_failure_ = {};
    } catch (const Error& error) {
      offer_failure_ = error.status();
    }
    offer_at_ = Clock::now() + offer_interval;
  }

  /// Saves unless another process has. A coordinator that is alive keeps the folder locked, and
  /// only with `deposes` does this save all the same.
  void save_own_state(bool deposes) {
    const std::int64_t step = worker_.standing().step.value_or(0);
    if (flags_->save.empty() || step <= std::max(first_step_, saved_step_)) return;
    try {
      const bool is_ours = flags_->resume || checkpoints_.has_changed();
      checkpoints_.open(
          deposes ? std::optional(Term{placement_->job, term_without_etcd()}) : std::nullopt, true);
      if (!is_ours || checkpoints_.first_position().step < step) {
        TrainingState state = worker_.state(flags_->timeout());
        checkpoints_.save(state.step, state.variables, std::move(state.random_streams));
        say(fmt::format("there is no coordinator, so it has saved step {} to {}", state.step,
                        flags_->save));
      }
      saved_step_ = step;
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) say("cannot save: " + error.status().message);
    }
    checkpoints_.close();
  }

  /// The coordinator dismisses this worker once the job has its state elsewhere.
  void leave() {
    say("leaving the job");
    if (!worker_.standing().step) return;
    hand_over();
    if (has_ended()) return;
    save_own_state(false);
    if (!election_) return;
    // It may be the only one to have the last step, whose results the next coordinator must log.
    await_successor();
    hand_over();
  }

  void hand_over() {
    const auto deadline = Clock::now() + flags_->timeout();
    while (worker_.standing().has_trainer && !node_.drain(poll_interval) &&
           Clock::now() < deadline) {
    }
  }

  /// A lease that stays vacant means that the others are leaving too.
  void await_successor() const {
    const Clock::time_point start = Clock::now();
    for (auto held_at = start; Clock::now() - held_at < max_vacancy;) {
      if (worker_.standing().has_trainer || has_ended() || Clock::now() - start > time_to_elect)
        return;
      const Standing standing = election_->standing();
      if (standing.is_registered && !standing.leader.empty()) held_at = Clock::now();
      std::this_thread::sleep_for(poll_interval);
    }
  }

  const TrainFlags* flags_;
  const Placement* placement_;
  Interruption* interruption_;
  JobInputs inputs_;
  Checkpoints checkpoints_;
  std::int64_t first_step_;
  Schedule schedule_;
  Node node_;
  TrainingWorker worker_;
  std::optional<Election> election_;

  std::uint64_t last_term_ = 0;
  /// The step after which its last term ended, and when the first term that ended there did.
  std::int64_t deposed_at_step_ = -1;
  Clock::time_point first_deposed_at_;
  /// The last step that this process knows to be in the save.
  std::int64_t saved_step_ = 0;
  Status offer_failure_;
  /// When it last had a coordinator, and when it may next try each of the other three.
  Clock::time_point heard_at_ = Clock::now();
  Clock::time_point campaign_at_;
  Clock::time_point offer_at_;
  Clock::time_point save_at_;
  /// The start of the last wait that it has told the user of.
  Clock::time_point explained_;
};

}  // namespace

void run_rank(const TrainFlags& flags, const Placement& placement, Interruption& interruption) {
  Rank(flags, placement, interruption).run();
}

}  // namespace troupe::cli

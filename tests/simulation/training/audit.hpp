#pragma once

#include <fmt/core.h>

#include <set>

#include "actors/training/trainer_host.hpp"
#include "tests/simulation/training/outages.hpp"
#include "tests/simulation/world.hpp"

namespace troupe::test {

/// How often runs have met each thing, so that a scenario that tests nothing fails.
using Tally = std::map<std::string, std::size_t, std::less<>>;

/// One coordinator, from its start to its end.
struct CoordinatorId {
  int process = 0;
  std::uint64_t term = 0;
  /// Counts a run's coordinators from 1. It equals the term, unless terms are given out wrongly.
  std::uint64_t number = 0;
};

inline std::string address_of_process(int process) {
  return fmt::format("host:{}", process);
}

/// Checks the invariants that span a job's processes, and keeps the job's log and save. Those are
/// fenced: a coordinator can write neither once a later term has opened them.
class Audit {
 public:
  /// What is known of one hosted trainer. A restart makes another.
  struct Worker {
    std::shared_ptr<TrainerHost> host;
    StateVersion version;
    /// The latest term that it has heard of, and the version that it had then.
    std::uint64_t term = 0;
    StateVersion version_at_term;
    /// The steps of earlier terms that it has been the first to take since.
    int late_steps = 0;
    /// When each coordinator first reported a step that it took part in, by their numbers.
    std::map<std::uint64_t, std::size_t> progress;
  };
  using Workers = std::vector<std::shared_ptr<Worker>>;

  Audit(World& world, Tally& tally) : world_(&world), tally_(&tally) {}

  /// The first violation is kept, and ends the run.
  template <class... Args>
  bool check(bool holds, fmt::format_string<Args...> violation, Args&&... args) {
    if (!holds && violation_.empty())
      violation_ = fmt::format(violation, std::forward<Args>(args)...);
    return holds;
  }
  const std::string& violation() const { return violation_; }

  /// Adds a line to the story that a failure prints.
  void note(int process, const std::string& text);
  const std::string& story() const { return story_; }
  void count(const char* what, bool has_happened = true);
  /// Grows with each event.
  std::size_t moment() const { return world_->history().size(); }
  Outages& outages() { return outages_; }

  void add_worker(int process, std::shared_ptr<TrainerHost> host);
  /// Must follow each event.
  void watch_workers();
  void watch_packet(std::uint64_t token, const Packet& packet);
  void check_state(const Snapshot& state);

  /// Returns the hosted trainers among the members.
  Workers check_epoch(const CoordinatorId& coordinator, const TrainingEvent& formed);
  /// `listed` are the processes that the coordinator knows to be alive. `losses` says when it last
  /// reported the loss of each.
  void check_majority(const CoordinatorId& coordinator, const std::vector<int>& listed,
                      const std::map<int, TimePoint>& losses);
  /// The coordinator has reported a step of `members`, which it was allowed at `permitted_at`.
  void check_progress(const CoordinatorId& coordinator, const Workers& members,
                      std::size_t permitted_at);

  /// The coordinator reports the steps after `step`. These two return false if it is fenced off.
  bool open_log(const CoordinatorId& coordinator, std::int64_t step);
  bool log_step(const CoordinatorId& coordinator, std::int64_t step, bool is_new);
  void save(const CoordinatorId& coordinator, const Snapshot& state);
  const std::optional<Snapshot>& saved() const { return saved_; }

 private:
  void watch(int process, Worker& worker);

  World* world_;
  Tally* tally_;
  std::string violation_;
  std::string story_;
  Outages outages_;

  std::map<int, std::shared_ptr<Worker>> workers_;
  std::set<StateVersion> versions_;
  std::map<StateVersion, std::int64_t> lineages_;
  /// The links of transfers that have carried a snapshot.
  std::set<std::uint64_t> snapshot_links_;

  /// The numbers of the coordinators that have formed an epoch.
  std::set<std::uint64_t> have_formed_;
  std::uint64_t fence_ = 0;
  std::int64_t logged_ = 0;
  /// The term and the number of the last step that was logged by the coordinator that permitted it.
  StateVersion last_new_step_;
  std::optional<Snapshot> saved_;
};

}  // namespace troupe::test

#pragma once

#include <list>

#include "actors/training/job_codec.hpp"
#include "messages/protocols/coordinator.hpp"
#include "messages/support/clock_offset.hpp"

namespace troupe {

/// What a coordinator knows of one worker.
struct JobWorker {
  enum class Stage : std::uint8_t {
    absent,
    connecting,
    sealing,
    loading,
    idle,
    stepping,
    dismissed
  };

  /// All that the worker's loss makes void.
  struct Connection {
    Stage stage = Stage::absent;
    std::uint64_t token = 0;
    RemoteTrainerActor actor;
    RemoteTrainer trainer;
    LinkPtr link;
    /// Where the other workers reach it.
    Address links;
    /// When it was asked for the Report that it owes, and when that is overdue.
    TimePoint asked_at;
    TimePoint due = TimePoint::max();

    StateVersion version;
    bool reads_rows = false;
    /// Whether the next epoch includes it. Any other worker catches up while the members go on.
    bool is_member = false;
    /// Whether it has become a member since the last step was applied.
    bool is_newcomer = false;
    /// Whether it has caught up while the members step, and joins when their epoch has ended.
    bool is_due_to_join = false;
    bool is_leaving = false;
    /// The token of the transfer that it receives, or 0.
    std::uint64_t receiving = 0;
    int failed_transfers = 0;
    TimePoint next_transfer_at;
  };

  /// As in "/job:worker/task:1", and the same with the address.
  std::string task() const;
  std::string name() const;
  bool is_idle() const { return connection.stage == Stage::idle && connection.receiving == 0; }
  bool has(const StateVersion& version) const { return is_idle() && connection.version == version; }
  void tell(job::Message message) const { job::send_on(*connection.link, std::move(message)); }

  std::string address;
  int index = 0;
  bool is_local = false;
  /// Whether it is looked for even when it does not answer.
  bool is_listed = false;
  /// Whether it has yet to answer or fail since it became known, or was lost as a member.
  bool is_awaited = false;
  /// The latest step that it may have, although it is lost.
  std::int64_t lost_with_step = -1;
  TimePoint retry_at;
  ClockOffset clock;
  Connection connection;
};

/// The workers of a job, in the order in which they became known, and its members by rank.
class Roster {
 public:
  static constexpr std::size_t max_workers = 4096;

  /// Returns the worker that has the address, which may be new. Throws if there are too many.
  JobWorker& add(const std::string& address);
  /// The worker must be absent.
  void forget(const JobWorker& worker);
  std::list<JobWorker>& workers() { return workers_; }
  const std::list<JobWorker>& workers() const { return workers_; }
  JobWorker* at_address(const std::string& address);
  /// The worker whose present connection has this token, or null.
  JobWorker* with_token(std::uint64_t token);

  void connect(JobWorker& worker, std::uint64_t token, RemoteTrainerActor actor);
  /// Voids its connection, and with that its membership.
  void disconnect(JobWorker& worker);

  const std::vector<JobWorker*>& members() const { return members_; }
  void add_member(JobWorker& worker);
  void remove_member(JobWorker& worker);
  MembersChanged membership() const;

 private:
  std::list<JobWorker> workers_;
  std::map<std::string, JobWorker*> by_address_;
  std::map<std::uint64_t, JobWorker*> by_token_;
  std::vector<JobWorker*> members_;
  int next_index_ = 0;
};

}  // namespace troupe

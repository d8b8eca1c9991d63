#pragma once

#include <set>

#include "actors/coordination/roster.hpp"
#include "actors/training/state_receiver.hpp"
#include "actors/training/state_sender.hpp"

namespace troupe {

/// The transfers of state that a coordinator has ordered: from one worker to another, from its own
/// copy to a worker, and from a worker to itself.
class Transfers {
 public:
  static constexpr std::size_t max_fetches = 40;
  static constexpr int max_attempts = 3;

  /// Connects the coordinator's end of a link to a worker. Its events carry the token.
  using Connect = std::function<LinkPtr(const JobWorker&, std::uint64_t token)>;

  explicit Transfers(Connect connect) : connect_(std::move(connect)) {}

  /// The coordinator's own copy of the state: the first, or the last that it has fetched.
  std::optional<Snapshot>& own() { return own_; }
  const std::optional<Snapshot>& own() const { return own_; }

  // To workers

  /// A donor serves one receiver at a time, so that a state spreads to n workers in log n rounds.
  bool is_serving(const JobWorker& donor) const { return donors_.contains(donor.connection.token); }
  /// Members that are behind hold the job up, and so do not wait for a joiner's transfer.
  bool is_serving_member(const JobWorker& donor) const {
    return member_donors_.contains(donor.connection.token);
  }
  bool is_serving_own() const { return donors_.contains(0); }
  /// The receiver follows the donor's steps until `finish`.
  void start(JobWorker& donor, JobWorker& receiver);
  void start_from_own(JobWorker& receiver, TimePoint now);
  void finish(const JobWorker& receiver, Roster& roster);
  JobWorker* receiver_of(std::uint64_t token) const;
  /// The receiver has answered, or is lost.
  void end(JobWorker& receiver);

  // To the coordinator

  /// Fails the request if too many are under way.
  void add_fetch(FetchSnapshot request);
  bool has_waiting_fetch() const { return !waiting_.empty(); }
  bool is_fetching() const { return !waiting_.empty() || !fetches_.empty(); }
  bool is_fetched_from(const JobWorker& worker) const;
  /// Answers the requests that the own copy satisfies.
  void answer_from_own();
  /// `holders` have the state after the last applied step, and take no step.
  void start_fetches(const std::vector<JobWorker*>& holders, TimePoint now);
  /// Fetches an own copy from a worker that leaves. Its last step may not have been reported yet,
  /// so this answers no request.
  void start_handover(const JobWorker& leaver, TimePoint now);
  void fail_waiting_fetches(const Status& reason);

  // The coordinator's own links

  /// A snapshot that is complete becomes the own copy, unless it is older than `applied`.
  void receive(std::uint64_t token, Packet packet, std::int64_t applied, TimePoint now);
  void on_link_lost(std::uint64_t token, const Status& reason);
  /// Ends the transfers that have been idle for `timeout`. Returns when to look again.
  TimePoint drop_overdue(TimePoint now, TimePoint::duration timeout);

 private:
  struct ToWorker {
    /// The token of the donor's connection, or 0 for the own copy.
    std::uint64_t donor = 0;
    JobWorker* receiver = nullptr;
    bool is_finished = false;
    bool is_for_member = false;
  };

  struct Request {
    FetchSnapshot wanted;
    int attempts = 0;
  };

  struct Fetch {
    Request request;
    std::uint64_t donor = 0;
    StateReceiver receiver;
    TimePoint progress_at;
  };

  std::uint64_t add(std::uint64_t donor, JobWorker& receiver);
  void start_fetch(Request request, const JobWorker& from, TimePoint now);

  Connect connect_;
  std::optional<Snapshot> own_;
  /// These are all keyed by the tokens of the transfers' links.
  std::map<std::uint64_t, ToWorker> to_workers_;
  std::map<std::uint64_t, StateSender> senders_;
  std::map<std::uint64_t, Fetch> fetches_;
  std::multiset<std::uint64_t> donors_;
  std::multiset<std::uint64_t> member_donors_;
  std::vector<Request> waiting_;
};

}  // namespace troupe

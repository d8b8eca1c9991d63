#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>

#include "actors/collectives/collective_call.hpp"
#include "actors/collectives/device_collective.hpp"
#include "actors/collectives/host_collective.hpp"
#include "actors/collectives/peer_links.hpp"

namespace troupe {

/// One member's collectives within one epoch: all that the epoch's end discards. If a method
/// throws, the epoch has to end.
class Epoch {
 public:
  /// Identifies a collective on all members.
  using Id = std::uint64_t;
  static constexpr std::size_t max_instances = 4096;

  struct Dependencies {
    int group_key = 0;
    Transport* transport = nullptr;
    Device* host = nullptr;
    MemberStatus* status = nullptr;
    const Log* log = nullptr;
    /// Counts the collectives that succeed.
    std::atomic<std::uint64_t>* completed = nullptr;
    std::function<Link::Events(int peer)> link_events;
    /// Called by a runner, and must lead to `resume`, or to the epoch's end after a failure.
    std::function<void(Id, Status)> task_done;
    /// Makes the other rank call `connect`.
    std::function<void(int from, int to)> request_link;
    /// Asks who has not entered that collective. The StragglerReport leads to `record_stragglers`.
    std::function<void(Id)> query_stragglers;
  };

  /// A collective that has yet to end.
  struct Outstanding {
    Id id = 0;
    /// As in "all-reduce 7".
    std::string name;
    TimePoint::duration age{};
    /// The other end of a send or a receive.
    std::optional<int> peer;
  };

  explicit Epoch(Dependencies dependencies) : dependencies_(std::move(dependencies)) {}

  bool has_begun() const { return links_.has_value(); }
  bool is_idle() const { return instances_.empty() && awaiting_rank_.empty(); }
  std::size_t size() const { return instances_.size() + awaiting_rank_.size(); }
  bool has_entered(Id id) const { return instances_.contains(id); }
  bool has_call_of(CallId owner) const;
  const std::string& name_of(int rank) const { return membership_->name_of(rank); }

  void begin(int rank, std::vector<MemberInfo> members, std::uint64_t secret);
  /// Returns when `check_deadlines` is first due for it.
  TimePoint enter(CollectiveCall&& call, TimePoint now);
  void receive(int peer, Packet&& packet);
  void resume(Id id);
  void connect(int peer);
  /// Writes the queued packets. Call it after `begin`, `enter`, `receive`, `resume` or `connect`.
  void flush();

  /// Throws DeadlineExceeded for a collective that has expired. Returns when it is due again.
  std::optional<TimePoint> check_deadlines(TimePoint now);
  void record_stragglers(Id id, const std::string& names);
  std::optional<Outstanding> oldest(TimePoint now) const;

  /// Stops all transfers. The collectives then wait for `fail_all`.
  void halt() { is_halted_ = true; }
  /// Returns the owners of the calls that it has failed. It aborts the communicator, and leaves the
  /// links open.
  std::vector<CallId> fail_all(const Status& reason);

 private:
  struct Instance {
    CollectiveCall call;
    TimePoint since;
    /// When to ask for the stragglers. Empty once they have been asked for.
    std::optional<TimePoint> straggler_query_at;
    std::string stragglers;
    std::shared_ptr<HostCollective> on_host;
    /// Another thread is using `on_host`.
    bool is_on_runner = false;
    /// Set while the tensors are on an accelerator. `on_host` then runs only the preflights.
    std::shared_ptr<DeviceCollective> on_device;
  };

  static std::string name_of_instance(Id id);
  void assign_id(Instance&& instance);
  void start(Id id, Instance& instance);
  void connect_for(HostCollective& on_host);
  void advance_on_host(Id id, Instance& instance);
  void finish(Id id, const Tensor& result);
  void start_on_device(Id id, Instance& instance);
  void advance_on_device(Id id, Instance& instance);
  bool take_chunk(Id id, Instance& instance, Packet& packet);
  template <class Work>
  bool run_or_post(Id id, Instance& instance, Work job);
  template <class Work>
  void run_on_runner(Id id, const CollectiveCall& call, Work job) const;
  std::string describe_stall(Id id, const Instance& instance) const;
  TimePoint check_deadline(Id id, Instance& instance, TimePoint now);

  Dependencies dependencies_;
  std::shared_ptr<const Membership> membership_;
  std::optional<PeerLinks> links_;
  /// The queue of the first accelerator on which this member has run a collective.
  std::optional<LaunchQueue> launch_queue_;
  std::map<Id, Instance> instances_;
  /// Sends and receives, whose ids depend on this member's rank.
  std::vector<Instance> awaiting_rank_;
  std::uint32_t calls_ = 0;
  bool is_halted_ = false;
};

}  // namespace troupe

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>

#include "actors/collectives/entry.hpp"
#include "actors/collectives/mesh.hpp"
#include "actors/collectives/passage.hpp"
#include "actors/collectives/walk.hpp"

namespace troupe {

/// One member's collectives within one epoch: all that the epoch's end discards. If a method
/// throws, the epoch has to end.
class Epoch {
 public:
  /// What a collective is known by on all members.
  using Id = std::uint64_t;
  static constexpr std::size_t max_instances = 4096;

  struct Ports {
    int group_key = 0;
    Links* links = nullptr;
    Device* host = nullptr;
    Standing* standing = nullptr;
    const Log* log = nullptr;
    /// Counts the collectives that succeed.
    std::atomic<std::uint64_t>* completed = nullptr;
    std::function<Link::Events(int peer)> link_events;
    /// Called by a runner, and must lead to `resume`, or to the epoch's end after a failure.
    std::function<void(Id, Status)> worked;
    /// Makes the other rank call `connect`.
    std::function<void(int from, int to)> introduce;
    /// Asks who has not entered that collective, which leads to `note_absent`.
    std::function<void(Id)> inquire;
  };

  /// A collective that has yet to end.
  struct Overdue {
    Id id = 0;
    /// As in "all-reduce 7".
    std::string name;
    Deadline::duration age{};
    /// The other end of a send or a receive.
    std::optional<int> peer;
  };

  explicit Epoch(Ports ports) : ports_(std::move(ports)) {}

  bool has_begun() const { return mesh_.has_value(); }
  bool is_idle() const { return instances_.empty() && unnamed_.empty(); }
  std::size_t size() const { return instances_.size() + unnamed_.size(); }
  bool has_entered(Id id) const { return instances_.contains(id); }
  bool has_entry_of(const void* owner) const;
  const std::string& name_of(int rank) const { return roster_->name_of(rank); }

  void begin(int rank, std::vector<Seat> seats, std::uint64_t secret);
  /// Returns when `check_deadlines` is first due for it.
  Deadline enter(Entry&& entry, Deadline now);
  void take(int peer, Parcel&& parcel);
  void resume(Id id);
  void connect(int peer);
  /// Must follow any of the above.
  void flush();

  /// Throws DeadlineExceeded for a collective that has expired. Returns when it is due again.
  std::optional<Deadline> check_deadlines(Deadline now);
  void note_absent(Id id, const std::string& names);
  std::optional<Overdue> oldest(Deadline now) const;

  /// It makes no further move, and waits for `fail_all`.
  void halt() { is_halted_ = true; }
  /// Returns the owners of the entries that it has failed. It aborts the communicator, and the
  /// links stay open.
  std::vector<const void*> fail_all(const Status& reason);

 private:
  struct Instance {
    Entry entry;
    Deadline since;
    /// When it asks who is absent.
    std::optional<Deadline> inquiry;
    std::string absent;
    std::shared_ptr<Walk> walk;
    /// A runner has the walk.
    bool is_working = false;
    /// Set while its tensors are on an accelerator. It then has a walk only for each roll call.
    std::shared_ptr<Passage> passage;
  };

  static std::string name_of_instance(Id id);
  void name(Instance&& instance);
  void set_out(Id id, Instance& instance);
  void connect_for(Walk& walk);
  void go_on(Id id, Instance& instance);
  void finish(Id id, const Tensor& result);
  void embark(Id id, Instance& instance);
  void travel(Id id, Instance& instance);
  bool take_chunk(Id id, Instance& instance, Parcel& parcel);
  template <class Work>
  bool work(Id id, Instance& instance, Work job);
  template <class Work>
  void hand_off(Id id, const Entry& entry, Work job) const;
  std::string holdup_of(Id id, const Instance& instance) const;
  Deadline check_deadline(Id id, Instance& instance, Deadline now);

  Ports ports_;
  std::shared_ptr<const Roster> roster_;
  std::optional<Mesh> mesh_;
  /// For the first accelerator that this member has prepared a collective on.
  std::optional<Convoy> convoy_;
  std::map<Id, Instance> instances_;
  /// Sends and receives, which cannot be named before this member's rank is known.
  std::vector<Instance> unnamed_;
  std::uint32_t calls_ = 0;
  bool is_halted_ = false;
};

}  // namespace troupe

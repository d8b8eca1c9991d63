#include <deque>
#include <set>

#include "actors/actor.hpp"
#include "actors/collectives/walk.hpp"
#include "actors/spawn.hpp"
#include "devices/cpu/merge.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// One rank of a group. It walks choreographies over its links, and talks to the coordinator only
/// to begin or end an epoch. Each member fails once for each epoch that ends, so that all of them
/// know that they are out of step: in the collectives that it is in, or else in its next one.
class Member final : public State<MemberActor> {
 public:
  static constexpr const char* name = "troupe.member";
  static constexpr std::size_t max_early_parcels = 65536;

  Member(Self self, ServicesPtr services, Join join)
      : State(self, std::move(services)), join_(std::move(join)) {}

  Behavior behavior() {
    self_->monitor(join_.group);
    send(join_.group, Enrol{join_.seat, handle()});
    return {
        [this](EpochBegun& begun) {
          if (begun.epoch == epoch_.number) begin_epoch(std::move(begun));
        },
        [this](const EpochEnded& ended) { end_epoch(ended); },
        [this](Reduce& reduce) { enter(std::move(reduce)); },
        [this](Merged& merged) {
          if (merged.epoch == epoch_.number)
            take_merged(merged.instance_key, std::move(merged.chunk));
        },
        [this](ParcelArrived& arrived) {
          if (arrived.epoch == epoch_.number) take_parcel(arrived.peer, std::move(arrived.parcel));
        },
        [this](const LinkLost& lost) {
          if (lost.epoch != epoch_.number) return;
          report({lost.reason.code, fmt::format("{} lost {}: {}", join_.name, name_of(lost.peer),
                                                lost.reason.message)});
        },
    };
  }

 private:
  struct Instance {
    Walk walk;
    Waiter waiter;
    bool is_merging = false;
  };

  /// Everything that an epoch's end discards.
  struct Epoch {
    std::uint64_t number = 1;
    bool is_requested = false;
    int rank = 0;
    /// Empty until it has begun.
    std::vector<Seat> seats;
    std::map<int, LinkPtr> links;
    /// By instance key.
    std::map<int, Instance> instances;
    /// Parcels that no move has taken yet, by instance key and peer, each in order of arrival.
    std::multimap<std::pair<int, int>, Parcel> inbox;
  };

  int size() const { return static_cast<int>(epoch_.seats.size()); }
  const std::string& name_of(int rank) const { return epoch_.seats[rank].name; }

  void begin_epoch(EpochBegun begun) {
    epoch_.rank = begun.rank;
    epoch_.seats = std::move(begun.seats);
    for (const Move& move : ring_all_reduce(epoch_.rank, size()).moves) {
      LinkPtr& link = epoch_.links[move.peer];
      if (link) continue;
      const auto [low, high] = std::minmax(epoch_.rank, move.peer);
      const std::uint64_t token = begun.secret + (static_cast<std::uint64_t>(low) * size()) + high;
      const Link::Events events = link_events(epoch_.number, move.peer);
      link = move.peer == low ? services().links->dial(epoch_.seats[low].links, token, events)
                              : services().links->accept(token, events);
    }
    std::vector<int> keys;
    for (const auto& [key, instance] : epoch_.instances) keys.push_back(key);
    for (const int key : keys) set_out(key);
  }

  void enter(Reduce reduce) {
    if (!owed_failure_.ok()) return refuse(reduce.waiter, std::exchange(owed_failure_, {}));
    const int key = reduce.request->instance_key;
    if (epoch_.instances.contains(key)) {
      return refuse(reduce.waiter,
                    {Code::invalid_argument, fmt::format("instance key {} is in use", key)});
    }
    if (watched_.insert(reduce.waiter.step.address()).second) self_->monitor(reduce.waiter.step);
    epoch_.instances.emplace(key,
                             Instance{Walk(std::move(reduce.request)), std::move(reduce.waiter)});
    if (size() > 0) return set_out(key);
    if (!std::exchange(epoch_.is_requested, true))
      send(join_.group, Ready{join_.seat, epoch_.number});
  }

  void set_out(int key) {
    Walk& walk = epoch_.instances.at(key).walk;
    if (walk.request().group_size != size()) {
      return report({Code::invalid_argument,
                     fmt::format("{} gave group_size {}, but group {} has {} members", join_.name,
                                 walk.request().group_size, join_.key, size())});
    }
    walk.begin(ring_all_reduce(epoch_.rank, size()));
    go_on(key);
  }

  /// Makes moves until one has to wait.
  void go_on(int key) {
    const auto found = epoch_.instances.find(key);
    if (found == epoch_.instances.end() || found->second.walk.request().group_size != size())
      return;
    Instance& instance = found->second;
    while (const Move* move = instance.walk.next()) {
      if (move->kind == Move::Kind::send) {
        epoch_.links.at(move->peer)->send(instance.walk.outgoing());
        instance.walk.advance(instance.walk.chunk());
      } else if (instance.is_merging || !take_from_inbox(key, instance, *move)) {
        return;
      }
    }
    deliver(std::move(instance));
    epoch_.instances.erase(found);
  }

  /// False if the move is not complete yet.
  bool take_from_inbox(int key, Instance& instance, const Move& move) {
    const auto [first, last] = epoch_.inbox.equal_range({key, move.peer});
    if (first == last) return false;
    if (!instance.walk.agrees_with(first->second)) {
      report(
          {Code::invalid_argument,
           fmt::format("members disagree on instance {}: {} sent {}, and {} sent {}", key,
                       name_of(move.peer), first->second.note, join_.name, instance.walk.terms())});
      return false;
    }
    Tensor theirs = std::move(epoch_.inbox.extract(first).mapped().tensors[0]);
    if (move.kind == Move::Kind::receive || theirs.shape().elements() == 0) {
      instance.walk.advance(std::move(theirs));
      return true;
    }
    instance.is_merging = true;
    compute(instance.waiter,
            [courier = courier(), member = handle(), epoch = epoch_.number, key,
             formula = instance.walk.request().merge, theirs, ours = instance.walk.chunk()] {
              courier.send(member, Merged{epoch, key, cpu::merge(formula, theirs, ours)});
            });
    return false;
  }

  void take_merged(int key, Tensor chunk) {
    Instance& instance = epoch_.instances.at(key);
    instance.is_merging = false;
    instance.walk.advance(std::move(chunk));
    go_on(key);
  }

  void take_parcel(int peer, Parcel parcel) {
    if (epoch_.inbox.size() >= max_early_parcels) {
      return report({Code::resource_exhausted,
                     fmt::format("{} is too far ahead of {}", name_of(peer), join_.name)});
    }
    const int key = Walk::instance_key_of(parcel);
    epoch_.inbox.emplace(std::pair(key, peer), std::move(parcel));
    go_on(key);
  }

  void deliver(Instance instance) {
    const Waiter waiter = instance.waiter;
    compute(waiter, [courier = courier(), waiter, walk = std::move(instance.walk)] {
      courier.send(waiter.step, Supply{waiter.call, waiter.part, walk.assemble()});
    });
  }

  /// Runs `task` on a compute thread. If it throws, the waiter's step fails.
  void compute(const Waiter& waiter, Task task) {
    services().compute->post([courier = courier(), waiter, task = std::move(task)] {
      const Status status = attempt(task);
      if (!status.ok()) courier.send(waiter.step, Cancel{waiter.call, status});
    });
  }

  void refuse(const Waiter& waiter, const Status& reason) {
    send(waiter.step, Cancel{waiter.call, reason});
  }

  /// The coordinator answers with the epoch's end, so that all members name the same cause.
  void report(const Status& reason) { send(join_.group, EpochFailed{epoch_.number, reason}); }

  void end_epoch(const EpochEnded& ended) {
    retired_links_.clear();
    if (ended.epoch < epoch_.number) return;
    if (epoch_.instances.empty()) owed_failure_ = ended.reason;
    refuse_all(ended.reason);
    epoch_ = {.number = ended.epoch + 1};
  }

  void refuse_all(const Status& reason) {
    for (const auto& [key, instance] : epoch_.instances) refuse(instance.waiter, reason);
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (source == join_.group.address()) {
      return quit(
          {Code::unavailable, fmt::format("group {} has ended: {}", join_.key, reason.message)});
    }
    watched_.erase(source);
    const auto is_its = [&](const auto& entry) {
      return entry.second.waiter.step.address() == source;
    };
    if (std::ranges::none_of(epoch_.instances, is_its)) return;
    // The step's own failure was this member's one, so it moves on without waiting for the answer.
    const Status abandoned{reason.code, fmt::format("{} gave up: {}", join_.name, reason.message)};
    report(abandoned);
    refuse_all(abandoned);
    retired_links_.merge(epoch_.links);
    epoch_ = {.number = epoch_.number + 1};
  }

  void on_exit(const Status& reason) override {
    for (const auto& [key, instance] : epoch_.instances) {
      courier().send(instance.waiter.step, Cancel{instance.waiter.call, reason});
    }
  }

  Join join_;
  Epoch epoch_;
  Status owed_failure_;
  /// The steps that it monitors.
  std::set<caf::actor_addr> watched_;
  /// Open until the coordinator has spoken, lest peers report their closing as the cause.
  std::map<int, LinkPtr> retired_links_;
};

}  // namespace

MemberActor spawn_member(caf::local_actor& session, ServicesPtr services, Join join) {
  return session.spawn<Hosted<Member>>(std::move(services), std::move(join));
}

}  // namespace troupe

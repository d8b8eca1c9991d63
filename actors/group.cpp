#include <algorithm>
#include <map>
#include <set>

#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {
namespace {

/// A group's coordinator. Once every slot is filled, it begins an epoch when a member needs one,
/// and ends it with the first failure that it hears of. It takes no part in the collectives.
class Group final : public ActorState<GroupActor> {
 public:
  static constexpr const char* name = "troupe.group";
  static constexpr std::size_t max_queries = 64;
  static constexpr std::size_t max_names = 8;
  /// A member that takes longer to reply to a StragglerQuery is reported as missing, until it
  /// replies.
  static constexpr std::chrono::milliseconds reply_timeout{200};

  Group(Self self, WorkerEnvPtr env, int key, int size, std::vector<MemberInvite> invites,
        Promise<> formed)
      : ActorState(self, std::move(env)),
        key_(key),
        invites_(std::move(invites)),
        formed_(std::move(formed)),
        slots_(size) {}

  Behavior behavior() {
    for (int i = 0; i < std::ssize(invites_); ++i) {
      const auto& [info, session, device] = invites_[i];
      slots_[i].info = info;
      self_->monitor(session);
      send(session, JoinGroup{handle(), {key_, size(), i, info}, device});
    }
    return {
        [this](const JoinRequest& request) {
          if (!request.member) return;
          const Status status = catch_status([&] { admit(request.spec, request.member); });
          if (!status.ok()) send(request.member, MemberRemoved{status});
        },
        [this](const LeaveRequest& leave) { start_leave(leave.member); },
        [this](const Quiesce& quiesced) {
          if (quiesced.round == round_) record_quiesced(self_->current_sender());
        },
        [this](const RequestEpoch& request) {
          if (request.epoch != epoch_) return;
          is_requested_ = true;
          begin_if_ready();
        },
        [this](const EpochFailed& failed) {
          if (failed.epoch == epoch_) end_epoch(failed.reason);
        },
        [this](const StragglerQuery& query) {
          if (query.epoch == epoch_) start_query(query);
        },
        [this](const StragglerReply& reply) {
          if (reply.query.epoch == epoch_) record_reply(reply);
        },
        [this](const LinkRequest& request) {
          if (request.epoch != epoch_ || !has_begun_) return;
          send(slots_[ranks().at(request.to)].member, request);
        },
        [this](const Timer& timer) {
          clear_alarm(timer);
          report_overdue_queries();
        },
    };
  }

 private:
  struct Slot {
    MemberInfo info;
    /// Null while the slot is free.
    RemoteMember member;
    /// If the member wants to leave, the round of Quiesce after which it is removed.
    std::uint64_t leave_round = 0;
    bool is_quiescing = false;
  };

  /// An open StragglerQuery. The sets hold slots.
  struct Query {
    std::set<int> awaiting_reply;
    std::set<int> absent;
    std::optional<TimePoint> due;
  };

  int size() const { return static_cast<int>(slots_.size()); }

  /// The slot of each rank. A free slot has a rank until the group has formed.
  std::vector<int> ranks() const {
    std::vector<int> ranked;
    for (int i = 0; i < size(); ++i) {
      if (slots_[i].member || !is_formed_) ranked.push_back(i);
    }
    return ranked;
  }

  template <class Actor>
  std::optional<int> slot_of(const Actor& actor) const {
    const auto address = caf::actor_cast<caf::actor_addr>(actor);
    for (int i = 0; i < size(); ++i) {
      if (slots_[i].member && slots_[i].member.address() == address) return i;
    }
    return {};
  }

  std::string name_of(int slot) const {
    if (!slots_[slot].info.name.empty()) return slots_[slot].info.name;
    return is_ranked_by_name_ ? "a device that has not joined" : fmt::format("rank {}", slot);
  }

  template <class Message>
  void broadcast(const Message& message) {
    for (const Slot& slot : slots_) {
      if (slot.member) send(slot.member, message);
    }
  }

  // Membership

  int find_free_slot(const JoinSpec& spec) {
    const std::string& who = spec.info.name;
    require(spec.key == key_ && spec.size == size(),
            "{} gave key {} and size {}, but the group has key {} and size {}", who, spec.key,
            spec.size, key_, size());
    is_ranked_by_name_ = spec.slot == JoinSpec::any_slot;
    const auto vacant = std::ranges::find_if(slots_, [](const Slot& each) { return !each.member; });
    const auto slot = is_ranked_by_name_ ? vacant - slots_.begin() : spec.slot;
    require(slot >= 0 && slot < size(), "group {} has no free slot for {}", key_, who);
    require(!slots_[slot].member, "{} cannot join group {}: its slot is taken by {}", who, key_,
            slots_[slot].info.name);
    return static_cast<int>(slot);
  }

  void admit(const JoinSpec& spec, const RemoteMember& member) {
    const int slot = find_free_slot(spec);
    slots_[slot] = {spec.info, member};
    self_->monitor(member);
    if (is_formed_) {
      return end_epoch({Code::aborted, spec.info.name + " has joined"}, slot);
    }
    send(member, RankAssigned{epoch_, slot, size()});
    if (std::ranges::any_of(slots_, [](const Slot& each) { return !each.member; })) return;
    if (is_ranked_by_name_) {
      queries_.clear();
      // Shorter names come first, so that CPU:2 comes before CPU:10.
      std::ranges::sort(slots_, {}, [](const Slot& each) {
        return std::pair(each.info.name.size(), each.info.name);
      });
    }
    is_formed_ = true;
    formed_.set_status({});
    begin_if_ready();
  }

  void on_exit(const Status& reason) override { formed_.set_status(reason); }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    for (int i = 0; i < std::ssize(invites_); ++i) {
      if (source != invites_[i].session.address() || (is_formed_ && !slots_[i].member)) continue;
      on_member_lost(i, reason);
    }
    if (const auto slot = slot_of(source)) on_member_lost(*slot, reason);
  }

  void on_member_lost(int slot, const Status& reason) {
    const Status lost{Code::unavailable, fmt::format("lost {}: {}", name_of(slot), reason.message)};
    slots_[slot] = {};
    formed_.set_status(lost);
    if (is_formed_) end_epoch(lost);
    remove_if_quiesced();
  }

  // Epochs

  void begin_if_ready() {
    if (!is_formed_ || !is_requested_ || std::exchange(has_begun_, true)) return;
    const std::vector<int> ranked = ranks();
    EpochBegun begun{.epoch = epoch_, .secret = random_token()};
    for (const int slot : ranked) begun.members.push_back(slots_[slot].info);
    for (const int slot : ranked) {
      send(slots_[slot].member, begun);
      ++begun.rank;
    }
  }

  void end_epoch(const Status& reason, std::optional<int> joined_slot = {}) {
    is_requested_ = has_begun_ = false;
    queries_.clear();
    const std::vector<int> ranked = ranks();
    RankAssigned next{++epoch_, 0, static_cast<int>(ranked.size())};
    for (const int slot : ranked) {
      if (slot == joined_slot) {
        send(slots_[slot].member, next);
      } else if (slots_[slot].member) {
        send(slots_[slot].member, EpochEnded{reason, next});
      }
      ++next.rank;
    }
  }

  // Stragglers

  void start_query(const StragglerQuery& query) {
    // A query that a silent member has left open is out of date, and starts over.
    const auto open = queries_.find(query.instance);
    if (open == queries_.end() ? queries_.size() == max_queries : open->second.due.has_value()) {
      return;
    }
    Query& open_query = queries_[query.instance];
    for (const int slot : ranks()) {
      open_query.absent.insert(slot);
      if (slots_[slot].member) open_query.awaiting_reply.insert(slot);
    }
    set_alarm(open_query.due.emplace(now() + reply_timeout));
    broadcast(query);
  }

  void record_reply(const StragglerReply& reply) {
    const auto found = queries_.find(reply.query.instance);
    const auto slot = slot_of(self_->current_sender());
    if (found == queries_.end() || !slot) return;
    Query& open_query = found->second;
    open_query.awaiting_reply.erase(*slot);
    if (reply.has_entered) open_query.absent.erase(*slot);
    if (!open_query.awaiting_reply.empty()) return;
    report_stragglers(found->first, open_query);
    queries_.erase(found);
  }

  void report_overdue_queries() {
    for (auto& [instance, open_query] : queries_) {
      if (open_query.due && *open_query.due <= now()) {
        open_query.due.reset();
        report_stragglers(instance, open_query);
      }
      if (open_query.due) set_alarm(*open_query.due);
    }
  }

  void report_stragglers(std::uint64_t instance, const Query& open_query) {
    std::string names;
    std::vector<int> named;
    const std::vector<int> ranked = ranks();
    for (const int slot : open_query.absent) {
      if (named.size() == max_names) break;
      names.append(named.empty() ? "" : ", ").append(name_of(slot));
      named.push_back(static_cast<int>(std::ranges::find(ranked, slot) - ranked.begin()));
    }
    if (const std::size_t more = open_query.absent.size() - named.size(); more > 0) {
      names += fmt::format(" and {} more", more);
    }
    broadcast(StragglerReport{epoch_, instance, names, named});
  }

  // Leaving. A member may finish a collective while its last chunks are still in flight.

  void start_leave(const RemoteMember& member) {
    const auto slot = slot_of(member);
    if (!slot) return;
    slots_[*slot].leave_round = round_ + 1;
    remove_if_quiesced();
  }

  void record_quiesced(const caf::strong_actor_ptr& member) {
    if (const auto slot = slot_of(member)) slots_[*slot].is_quiescing = false;
    remove_if_quiesced();
  }

  void remove_if_quiesced() {
    if (std::ranges::any_of(slots_, &Slot::is_quiescing)) return;
    for (const Slot& slot : slots_) {
      if (slot.leave_round == 0 || slot.leave_round > round_) continue;
      send(slot.member, MemberRemoved{{Code::unavailable, "it has left"}});
    }
    if (std::ranges::none_of(slots_, [&](const Slot& each) { return each.leave_round > round_; }))
      return;
    for (Slot& slot : slots_) slot.is_quiescing = slot.member != nullptr;
    broadcast(Quiesce{++round_});
  }

  // Introspection

  Summary summary() const override {
    const auto filled =
        std::ranges::count_if(slots_, [](const Slot& each) { return !!each.member; });
    return {fmt::format("key {}, epoch {}, {} of {} members", key_, epoch_, filled, size())};
  }

  bool handle_admin(const ActorMessage& message) override {
    if (message.kind != ActorMessage::Kind::end_epoch) return false;
    end_epoch({Code::aborted, fmt::format("epoch {} of group {} was told to end", epoch_, key_)});
    return true;
  }

  int key_;
  /// Empty if members join on their own initiative.
  std::vector<MemberInvite> invites_;
  /// Completes when every slot is filled, or fails if a member is lost before that. It may be null.
  Promise<> formed_;
  std::vector<Slot> slots_;
  bool is_ranked_by_name_ = false;
  bool is_formed_ = false;

  std::uint64_t epoch_ = 1;
  bool is_requested_ = false;
  bool has_begun_ = false;
  /// Keyed by the collective's id.
  std::map<std::uint64_t, Query> queries_;
  std::uint64_t round_ = 0;
};

}  // namespace

GroupActor spawn_group(const WorkerEnvPtr& env, int key, std::vector<MemberInvite> invites,
                       Promise<> formed) {
  const int size = static_cast<int>(invites.size());
  return spawn_actor<Group>(env, key, size, std::move(invites), std::move(formed));
}

GroupActor spawn_open_group(const WorkerEnvPtr& env, int key, int size) {
  return spawn_actor<Group>(env, key, size, std::vector<MemberInvite>(), Promise<>());
}

}  // namespace troupe

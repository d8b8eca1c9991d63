#include <algorithm>

#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"
#include "messages/random_token.hpp"

namespace troupe {
namespace {

/// A group's coordinator. It begins an epoch when every live member is ready, and ends it with the
/// first failure that it hears of. It takes no part in the collectives themselves.
class Group final : public State<GroupActor> {
 public:
  static constexpr const char* name = "troupe.group";

  Group(Self self, ServicesPtr services, int key, std::vector<Invitation> invitations,
        ReplyPtr formed)
      : State(self, std::move(services)), key_(key), formed_(std::move(formed)) {
    for (Invitation& invitation : invitations) places_.push_back({std::move(invitation)});
  }

  Behavior behavior() {
    for (int seat = 0; seat < std::ssize(places_); ++seat) {
      const Invitation& invitation = places_[seat].invitation;
      self_->monitor(invitation.session);
      send(invitation.session, Join{handle(), key_, seat, invitation.seat.name});
    }
    return {
        [this](const Enrol& enrol) { seat(places_.at(enrol.seat), enrol.member); },
        [this](const Ready& ready) {
          if (ready.epoch != epoch_) return;
          places_.at(ready.seat).is_ready = true;
          begin_if_ready();
        },
        [this](const EpochFailed& failed) {
          if (failed.epoch == epoch_) end_epoch(failed.reason);
        },
    };
  }

 private:
  struct Place {
    Invitation invitation;
    RemoteMember member;
    bool is_ready = false;
    bool is_lost = false;
  };

  void seat(Place& place, const RemoteMember& member) {
    place.member = member;
    self_->monitor(member);
    if (std::ranges::all_of(places_, [](const Place& p) { return p.member != nullptr; })) {
      formed_->deliver({});
    }
  }

  void begin_if_ready() {
    EpochBegun begun{.epoch = epoch_};
    for (const Place& place : places_) {
      if (place.is_lost) continue;
      if (!place.is_ready) return;
      begun.seats.push_back(place.invitation.seat);
    }
    begun.secret = random_token();
    for (const Place& place : places_) {
      if (place.is_lost) continue;
      send(place.member, begun);
      ++begun.rank;
    }
  }

  void end_epoch(const Status& reason) {
    for (Place& place : places_) {
      place.is_ready = false;
      if (place.member && !place.is_lost) send(place.member, EpochEnded{epoch_, reason});
    }
    ++epoch_;
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    for (Place& place : places_) {
      const bool is_gone = source == place.invitation.session.address() ||
                           (place.member && source == place.member.address());
      if (!is_gone || place.is_lost) continue;
      place.is_lost = true;
      const Status lost{Code::unavailable,
                        fmt::format("lost {}: {}", place.invitation.seat.name, reason.message)};
      formed_->deliver({lost});
      end_epoch(lost);
    }
  }

  int key_;
  /// Ends when every seat is taken, or one is lost before that.
  ReplyPtr formed_;
  std::vector<Place> places_;
  std::uint64_t epoch_ = 1;
};

}  // namespace

GroupActor spawn_group(caf::actor_system& system, ServicesPtr services, int key,
                       std::vector<Invitation> invitations, ReplyPtr formed) {
  return system.spawn<Hosted<Group>>(std::move(services), key, std::move(invitations),
                                     std::move(formed));
}

}  // namespace troupe

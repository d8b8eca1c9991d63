#include <algorithm>
#include <map>
#include <set>

#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"
#include "messages/random_token.hpp"

namespace troupe {
namespace {

/// A group's coordinator. Once every seat has been taken, it begins an epoch when a member needs
/// one, and ends it with the first failure that it hears of. It takes no part in the collectives.
class Group final : public State<GroupActor> {
 public:
  static constexpr const char* name = "troupe.group";
  static constexpr std::size_t max_inquiries = 64;
  static constexpr std::size_t max_names = 8;
  /// A member that takes longer to answer an inquiry is named as absent, until it does.
  static constexpr std::chrono::milliseconds answer_time{200};

  Group(Self self, ServicesPtr services, int key, int size, std::vector<Invitation> invitations,
        ReplyPtr formed)
      : State(self, std::move(services)),
        key_(key),
        invitations_(std::move(invitations)),
        formed_(std::move(formed)),
        places_(size) {}

  Behavior behavior() {
    for (int i = 0; i < std::ssize(invitations_); ++i) {
      const auto& [seat, session, device] = invitations_[i];
      places_[i].seat = seat;
      self_->monitor(session);
      send(session, Join{handle(), {key_, size(), i, seat}, device});
    }
    return {
        [this](const Enrol& enrol) {
          if (!enrol.member) return;
          const Status refusal = attempt([&] { seat(enrol.booking, enrol.member); });
          if (!refusal.ok()) send(enrol.member, Dismissed{refusal});
        },
        [this](const Leave& leave) { let_leave(leave.member); },
        [this](const Settle& settled) {
          if (settled.round == round_) note_settled(self_->current_sender());
        },
        [this](const Ready& ready) {
          if (ready.epoch != epoch_) return;
          is_requested_ = true;
          begin_if_ready();
        },
        [this](const EpochFailed& failed) {
          if (failed.epoch == epoch_) end_epoch(failed.reason);
        },
        [this](const Inquiry& inquiry) {
          if (inquiry.epoch == epoch_) inquire(inquiry);
        },
        [this](const Presence& presence) {
          if (presence.inquiry.epoch == epoch_) note(presence);
        },
        [this](const Introduction& introduction) {
          if (introduction.epoch != epoch_ || !has_begun_) return;
          send(places_[ranks().at(introduction.to)].member, introduction);
        },
        [this](const Wake& wake) {
          silence(wake);
          answer_overdue_inquiries();
        },
    };
  }

 private:
  struct Place {
    Seat seat;
    /// Null while the seat is vacant.
    RemoteMember member;
    /// The round of settling after which it is dismissed, if it wants to leave.
    std::uint64_t last_round = 0;
    bool is_unsettled = false;
  };

  /// By place.
  struct Inquest {
    std::set<int> unanswered;
    std::set<int> absent;
    std::optional<Deadline> due;
  };

  int size() const { return static_cast<int>(places_.size()); }

  /// The place of each rank. A vacant seat has a rank until the group has formed.
  std::vector<int> ranks() const {
    std::vector<int> ranked;
    for (int i = 0; i < size(); ++i) {
      if (places_[i].member || !is_formed_) ranked.push_back(i);
    }
    return ranked;
  }

  template <class Actor>
  std::optional<int> place_of(const Actor& actor) const {
    const auto address = caf::actor_cast<caf::actor_addr>(actor);
    for (int i = 0; i < size(); ++i) {
      if (places_[i].member && places_[i].member.address() == address) return i;
    }
    return {};
  }

  std::string name_of(int place) const {
    if (!places_[place].seat.name.empty()) return places_[place].seat.name;
    return is_ranked_by_name_ ? "a device that has not joined" : fmt::format("rank {}", place);
  }

  template <class Message>
  void tell_all(const Message& message) {
    for (const Place& place : places_) {
      if (place.member) send(place.member, message);
    }
  }

  // Membership

  int find_vacancy(const Booking& booking) {
    const std::string& who = booking.seat.name;
    require(booking.key == key_ && booking.size == size(),
            "{} gave key {} and size {}, but the group has key {} and size {}", who, booking.key,
            booking.size, key_, size());
    is_ranked_by_name_ = booking.place == Booking::any_place;
    const auto vacant = std::ranges::find_if(places_, [](const Place& p) { return !p.member; });
    const auto place = is_ranked_by_name_ ? vacant - places_.begin() : booking.place;
    require(place >= 0 && place < size(), "group {} has no seat for {}", key_, who);
    require(!places_[place].member, "{} cannot join group {}: its seat is taken by {}", who, key_,
            places_[place].seat.name);
    return static_cast<int>(place);
  }

  void seat(const Booking& booking, const RemoteMember& member) {
    const int place = find_vacancy(booking);
    places_[place] = {booking.seat, member};
    self_->monitor(member);
    if (is_formed_) {
      return end_epoch({Code::aborted, booking.seat.name + " has joined"}, place);
    }
    send(member, Seated{epoch_, place, size()});
    if (std::ranges::any_of(places_, [](const Place& p) { return !p.member; })) return;
    if (is_ranked_by_name_) {
      inquests_.clear();
      // The shorter first, so that CPU:2 comes before CPU:10.
      std::ranges::sort(places_, {},
                        [](const Place& p) { return std::pair(p.seat.name.size(), p.seat.name); });
    }
    is_formed_ = true;
    if (formed_) formed_->deliver({});
    begin_if_ready();
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    for (int i = 0; i < std::ssize(invitations_); ++i) {
      if (source != invitations_[i].session.address() || (is_formed_ && !places_[i].member))
        continue;
      lose(i, reason);
    }
    if (const auto place = place_of(source)) lose(*place, reason);
  }

  void lose(int place, const Status& reason) {
    const Status lost{Code::unavailable,
                      fmt::format("lost {}: {}", name_of(place), reason.message)};
    places_[place] = {};
    if (formed_) formed_->deliver({lost});
    if (is_formed_) end_epoch(lost);
    dismiss_if_settled();
  }

  // Epochs

  void begin_if_ready() {
    if (!is_formed_ || !is_requested_ || std::exchange(has_begun_, true)) return;
    const std::vector<int> ranked = ranks();
    EpochBegun begun{.epoch = epoch_, .secret = random_token()};
    for (const int place : ranked) begun.seats.push_back(places_[place].seat);
    for (const int place : ranked) {
      send(places_[place].member, begun);
      ++begun.rank;
    }
  }

  void end_epoch(const Status& reason, std::optional<int> newcomer = {}) {
    is_requested_ = has_begun_ = false;
    inquests_.clear();
    const std::vector<int> ranked = ranks();
    Seated next{++epoch_, 0, static_cast<int>(ranked.size())};
    for (const int place : ranked) {
      if (place == newcomer) {
        send(places_[place].member, next);
      } else if (places_[place].member) {
        send(places_[place].member, EpochEnded{reason, next});
      }
      ++next.rank;
    }
  }

  // Who is absent from a collective

  void inquire(const Inquiry& inquiry) {
    // One that a silent member has left open is out of date, and starts over.
    const auto open = inquests_.find(inquiry.instance);
    if (open == inquests_.end() ? inquests_.size() == max_inquiries
                                : open->second.due.has_value()) {
      return;
    }
    Inquest& inquest = inquests_[inquiry.instance];
    for (const int place : ranks()) {
      inquest.absent.insert(place);
      if (places_[place].member) inquest.unanswered.insert(place);
    }
    set_alarm(inquest.due.emplace(now() + answer_time));
    tell_all(inquiry);
  }

  void note(const Presence& presence) {
    const auto found = inquests_.find(presence.inquiry.instance);
    const auto place = place_of(self_->current_sender());
    if (found == inquests_.end() || !place) return;
    Inquest& inquest = found->second;
    inquest.unanswered.erase(*place);
    if (presence.has_entered) inquest.absent.erase(*place);
    if (!inquest.unanswered.empty()) return;
    answer(found->first, inquest);
    inquests_.erase(found);
  }

  void answer_overdue_inquiries() {
    for (auto& [instance, inquest] : inquests_) {
      if (inquest.due && *inquest.due <= now()) {
        inquest.due.reset();
        answer(instance, inquest);
      }
      if (inquest.due) set_alarm(*inquest.due);
    }
  }

  void answer(std::uint64_t instance, const Inquest& inquest) {
    std::string names;
    std::vector<int> named;
    const std::vector<int> ranked = ranks();
    for (const int place : inquest.absent) {
      if (named.size() == max_names) break;
      names.append(named.empty() ? "" : ", ").append(name_of(place));
      named.push_back(static_cast<int>(std::ranges::find(ranked, place) - ranked.begin()));
    }
    if (const std::size_t more = inquest.absent.size() - named.size(); more > 0) {
      names += fmt::format(" and {} more", more);
    }
    tell_all(Absence{epoch_, instance, names, named});
  }

  // Leaving. One member may finish a collective while its last chunks are still on their way.

  void let_leave(const RemoteMember& member) {
    const auto place = place_of(member);
    if (!place) return;
    places_[*place].last_round = round_ + 1;
    dismiss_if_settled();
  }

  void note_settled(const caf::strong_actor_ptr& member) {
    if (const auto place = place_of(member)) places_[*place].is_unsettled = false;
    dismiss_if_settled();
  }

  void dismiss_if_settled() {
    if (std::ranges::any_of(places_, &Place::is_unsettled)) return;
    for (const Place& place : places_) {
      if (place.last_round == 0 || place.last_round > round_) continue;
      send(place.member, Dismissed{{Code::unavailable, "it has left"}});
    }
    if (std::ranges::none_of(places_, [&](const Place& p) { return p.last_round > round_; }))
      return;
    for (Place& place : places_) place.is_unsettled = place.member != nullptr;
    tell_all(Settle{++round_});
  }

  // Being observed

  Condition condition() const override {
    const auto seated = std::ranges::count_if(places_, [](const Place& p) { return !!p.member; });
    return {fmt::format("key {}, epoch {}, {} of {} seats taken", key_, epoch_, seated, size())};
  }

  bool obey(const ActorMessage& message) override {
    if (message.kind != ActorMessage::Kind::end_epoch) return false;
    end_epoch({Code::aborted, fmt::format("epoch {} of group {} was told to end", epoch_, key_)});
    return true;
  }

  int key_;
  /// Empty if members come by themselves.
  std::vector<Invitation> invitations_;
  /// Ends when every seat is taken, or one is lost before that. It may be null.
  ReplyPtr formed_;
  std::vector<Place> places_;
  bool is_ranked_by_name_ = false;
  bool is_formed_ = false;

  std::uint64_t epoch_ = 1;
  bool is_requested_ = false;
  bool has_begun_ = false;
  /// By instance.
  std::map<std::uint64_t, Inquest> inquests_;
  std::uint64_t round_ = 0;
};

}  // namespace

GroupActor spawn_group(caf::actor_system& system, ServicesPtr services, int key,
                       std::vector<Invitation> invitations, ReplyPtr formed) {
  const int size = static_cast<int>(invitations.size());
  return system.spawn<Hosted<Group>>(std::move(services), key, size, std::move(invitations),
                                     std::move(formed));
}

GroupActor spawn_open_group(caf::actor_system& system, ServicesPtr services, int key, int size) {
  return system.spawn<Hosted<Group>>(std::move(services), key, size, std::vector<Invitation>(),
                                     ReplyPtr());
}

}  // namespace troupe

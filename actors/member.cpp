#include <map>

#include "actors/actor.hpp"
#include "actors/collectives/epoch.hpp"
#include "actors/collectives/hearings.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// One rank of a group. It walks choreographies over its links, and a collective that succeeds in
/// time needs no word with the coordinator. Each member fails once for each epoch that ends, so
/// that all of them know that they are out of step: in the collectives that it is in, or else in
/// its next.
class Member final : public State<MemberActor> {
 public:
  static constexpr const char* name = "troupe.member";
  /// A collective that has heard nothing for so long does not keep another member from leaving.
  static constexpr std::chrono::seconds settling_time{2};

  Member(Self self, ServicesPtr services, Join join, std::shared_ptr<Standing> standing)
      : State(self, std::move(services)), join_(std::move(join)), standing_(std::move(standing)) {}

  Behavior behavior() {
    self_->monitor(join_.group);
    send(join_.group, Enrol{join_.booking, handle()});
    renew_epoch();
    // CAF tries handlers in turn, so those of every collective come first.
    return {
        [this](const Enter& request) { enter(*request.entries, request.step); },
        [this](ParcelArrived& arrived) {
          if (arrived.epoch != generation_) return;
          if (settling_) settling_->due = now() + settling_time;
          drive([&] { epoch_->take(arrived.peer, std::move(arrived.parcel)); });
        },
        [this](const Seated& seated) { take_seat(seated); },
        [this](const Dismissed& dismissed) { quit(dismissed.reason); },
        [this](EpochBegun& begun) {
          if (begun.epoch != number_) return;
          drive([&] { epoch_->begin(begun.rank, std::move(begun.seats), begun.secret); });
        },
        [this](const EpochEnded& ended) { end_epoch(ended); },
        [this](const Absence& absence) {
          if (absence.epoch == number_) epoch_->note_absent(absence.instance, absence.names);
          hearings_.close(absence.epoch, absence.instance, absence.ranks, absence.names);
        },
        [this](const Settle& settle) { begin_settling(settle); },
        [this](const Inquiry& inquiry) {
          send(join_.group, Presence{inquiry, inquiry.epoch == number_ &&
                                                  epoch_->has_entered(inquiry.instance)});
        },
        [this](const Introduction& introduction) {
          if (introduction.epoch == number_) drive([&] { epoch_->connect(introduction.from); });
        },
        [this](const Abandon& abandon) {
          if (epoch_->has_entry_of(abandon.owner)) give_up(abandon.reason);
        },
        [this](const Worked& worked) {
          if (worked.generation != generation_) return;
          if (!worked.status.ok()) return give_up(worked.status);
          drive([&] { epoch_->resume(worked.instance); });
        },
        [this](const LinkLost& lost) {
          if (lost.epoch != generation_) return;
          report({lost.reason.code, fmt::format("{} lost {}: {}", own_name(),
                                                epoch_->name_of(lost.peer), lost.reason.message)});
        },
        [this](const Wake& wake) {
          silence(wake);
          check_deadlines();
          if (const auto due = hearings_.close_overdue(now())) set_alarm(*due);
        },
    };
  }

 private:
  struct Settling {
    Settle answer;
    Deadline due;
  };

  const std::string& own_name() const { return join_.booking.seat.name; }

  void renew_epoch() {
    const std::uint64_t generation = ++generation_;
    is_requested_ = false;
    epoch_ = std::make_unique<Epoch>(Epoch::Ports{
        .group_key = join_.booking.key,
        .links = services().links,
        .host = services().devices.front().get(),
        .standing = standing_.get(),
        .log = &services().log,
        .completed = &services().journal->collectives,
        .link_events = [this, generation](int peer) { return link_events(generation, peer); },
        .worked =
            [courier = courier(), member = handle(), generation](Epoch::Id id, Status status) {
              courier.send(member, Worked{generation, id, std::move(status)});
            },
        .introduce = [this](int from,
                            int to) { send(join_.group, Introduction{number_, from, to}); },
        .inquire = [this](Epoch::Id id) { send(join_.group, Inquiry{number_, id}); }});
  }

  void take_seat(const Seated& seated) {
    number_ = seated.epoch;
    standing_->set_place(seated.rank, seated.size);
    request_epoch();
  }

  void request_epoch() {
    if (number_ == 0 || epoch_->has_begun() || epoch_->is_idle()) return;
    if (!std::exchange(is_requested_, true)) send(join_.group, Ready{number_});
  }

  void enter(std::vector<Entry>& entries, const StepActor& step) {
    if (step && !admit(step)) return;
    if (!owed_failure_.ok()) {
      const Status reason = std::exchange(owed_failure_, {});
      if (step) steps_[step.address()] = Fate::failed;
      for (const Entry& entry : entries) entry.reply->deliver({reason});
      return;
    }
    const Deadline time = now();
    for (Entry& entry : entries) {
      if (step) entry.owner = step.address().get();
      try_to([&] { set_alarm(epoch_->enter(std::move(entry), time)); });
    }
    if (step) standing_->stop_polling();
    drive([this] { request_epoch(); });
  }

  /// False for a step that has been failed, whose data must enter no later epoch.
  bool admit(const StepActor& step) {
    const auto [entry, is_new] = steps_.try_emplace(step.address(), Fate::alive);
    if (is_new) self_->monitor(step);
    return entry->second == Fate::alive;
  }

  template <class Action>
  void try_to(const Action& action) {
    if (const Status status = attempt(action); !status.ok()) report(status);
  }

  template <class Action>
  void drive(const Action& action) {
    try_to(action);
    epoch_->flush();
    check_settled();
  }

  /// The coordinator answers with the epoch's end, so that all members name the same cause.
  void report(const Status& reason) {
    epoch_->halt();
    set_alarm(now());
    send(join_.group, EpochFailed{number_, reason});
  }

  void check_deadlines() {
    const Status expired = attempt([this] {
      if (const auto due = epoch_->check_deadlines(now())) set_alarm(*due);
    });
    if (!expired.ok()) give_up(expired);
    check_settled();
  }

  /// This failure is the member's one, so it moves on without waiting for the coordinator.
  void give_up(const Status& reason) {
    const Status abandoned{reason.code, fmt::format("{} gave up: {}", own_name(), reason.message)};
    if (number_ != 0) send(join_.group, EpochFailed{number_++, abandoned});
    fail_all(abandoned);
    if (epoch_->has_begun()) retired_ = std::move(epoch_);
    renew_epoch();
    check_settled();
  }

  void end_epoch(const EpochEnded& ended) {
    retired_.reset();
    standing_->set_place(ended.next.rank, ended.next.size);
    if (ended.next.epoch <= number_) return;
    number_ = ended.next.epoch;
    if (epoch_->is_idle()) owed_failure_ = ended.reason;
    fail_all(ended.reason);
    renew_epoch();
    check_settled();
  }

  void fail_all(const Status& reason) {
    const std::vector<const void*> owners = epoch_->fail_all(reason);
    for (auto& [step, fate] : steps_) {
      if (std::ranges::count(owners, step.get()) > 0) fate = Fate::failed;
    }
  }

  void begin_settling(const Settle& settle) {
    settling_ = {settle, now() + settling_time};
    check_settled();
  }

  void check_settled() {
    if (!settling_) return;
    if (!epoch_->is_idle() && now() < settling_->due) return set_alarm(settling_->due);
    send(join_.group, std::exchange(settling_, {})->answer);
  }

  Condition condition() const override {
    const Standing::View view = standing_->view();
    const int key = join_.booking.key;
    if (number_ == 0) return {fmt::format("joining group {}", key)};
    return {fmt::format("rank {} of {} in group {}, epoch {}", view.rank, view.size, key, number_),
            epoch_->size()};
  }

  void testify(const CensusPtr& census) override {
    const std::optional<Epoch::Overdue> oldest = epoch_->oldest(now());
    if (!oldest || !hearings_.open(census, number_, *oldest, now())) return;
    send(join_.group, Inquiry{number_, oldest->id});
    set_alarm(now() + Hearings::patience);
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (source == join_.group.address()) {
      const bool is_kept = reason.code == Code::invalid_argument || reason.code == Code::aborted;
      const Code code = is_kept ? reason.code : Code::unavailable;
      return quit({code, fmt::format("group {} has ended: {}", join_.booking.key, reason.message)});
    }
    steps_.erase(source);
    if (epoch_->has_entry_of(source.get())) give_up(reason);
  }

  void on_exit(const Status& reason) override {
    standing_->end(reason);
    if (epoch_) epoch_->fail_all(reason);
  }

  enum class Fate { alive, failed };

  Join join_;
  std::shared_ptr<Standing> standing_;
  /// The epoch's, or 0 until it has a seat.
  std::uint64_t number_ = 0;
  /// Tells this Epoch object's links and runners from those of earlier ones.
  std::uint64_t generation_ = 0;
  std::unique_ptr<Epoch> epoch_;
  bool is_requested_ = false;
  Status owed_failure_;
  /// Those that it monitors.
  std::map<caf::actor_addr, Fate> steps_;
  /// Its links are open until the coordinator has spoken, lest peers take their end for the cause.
  std::unique_ptr<Epoch> retired_;
  std::optional<Settling> settling_;
  Hearings hearings_{id()};
};

}  // namespace

MemberActor spawn_member(caf::actor_system& system, ServicesPtr services, Join join,
                         std::shared_ptr<Standing> standing) {
  if (!standing) standing = std::make_shared<Standing>();
  return system.spawn<Hosted<Member>>(std::move(services), std::move(join), std::move(standing));
}

}  // namespace troupe

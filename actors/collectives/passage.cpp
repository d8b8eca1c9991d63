#include "actors/collectives/passage.hpp"

#include <utility>

#include "actors/collectives/roll_call.hpp"
#include "actors/collectives/walk.hpp"

namespace troupe {

Passage::Passage(Collective request, Convoy* convoy, std::function<void()> wake)
    : request_(std::move(request)), convoy_(convoy), wake_(std::move(wake)) {}

Passage::Step Passage::next(const Walk* ended) {
  if (ended != nullptr && ended->is_mixed()) return download();
  switch (stage_) {
    case Stage::start: return convoy_ == nullptr || convoy_->is_refused() ? download() : offer();
    case Stage::offer: return ask_for_ticket(*ended);
    case Stage::ticket:
      ticket_ = ended->result().values<std::int64_t>()[0];
      return ticket_ == 0 ? identify() : board();
    case Stage::identifying: return call_roll(Stage::census, array_of(answers_));
    case Stage::census: return invite(ended->result());
    case Stage::inviting: return call_roll(Stage::invitation, array_of(answers_));
    case Stage::invitation: convoy_->connect(ended->result()); return board();
    case Stage::launch: return confirm();
    case Stage::confirmation: return call_roll(Stage::all_clear, array_of(nothing()));
    case Stage::all_clear: return Arrived{request_.prepared->result};
    case Stage::download: break;
  }
  return OnHost{std::move(request_)};
}

Passage::Step Passage::offer() {
  const bool has_root = request_.kind == Collective::Kind::broadcast;
  return call_roll(Stage::offer,
                   has_root ? claim_to_root(request_, convoy_->roster()) : array_of(nothing()));
}

Passage::Step Passage::ask_for_ticket(const Walk& offer) {
  if (request_.kind == Collective::Kind::broadcast) {
    root_ = find_root(offer.result(), request_, convoy_->roster());
  }
  return call_roll(Stage::ticket, array_of(Tensor{convoy_->issue_ticket()}, Formula::maximum));
}

Passage::Step Passage::identify() {
  const Roster& roster = convoy_->roster();
  return hand_off(Stage::identifying, [rank = roster.rank(), size = roster.size()](Passage& self) {
    std::vector<std::int64_t> identities(size);
    identities[rank] = self.request_.prepared->interconnect->hardware_id();
    self.answers_ = Tensor::from(identities);
  });
}

Passage::Step Passage::invite(const Tensor& census) {
  convoy_->review(census.values<std::int64_t>());
  if (convoy_->is_refused()) return download();
  if (convoy_->roster().rank() == 0) {
    return hand_off(Stage::inviting, [](Passage& self) {
      self.answers_ = self.request_.prepared->interconnect->make_unique_id();
    });
  }
  const std::vector<std::int64_t> zeros(Interconnect::unique_id_length);
  return call_roll(Stage::invitation, array_of(Tensor::from(zeros)));
}

Passage::Step Passage::board() {
  stage_ = Stage::launch;
  convoy_->board(ticket_, request_.prepared, root_,
                 [self = shared_from_this()](const Status& status) {
                   self->launch_status_ = status;
                   self->wake_();
                 });
  return Underway{};
}

Passage::Step Passage::confirm() {
  if (convoy_->is_refused()) return download();
  if (!launch_status_.ok()) {
    const Roster& roster = convoy_->roster();
    fail(launch_status_.code, "{} failed in the {}: {}", roster.name_of(roster.rank()),
         describe(request_), launch_status_.message);
  }
  return call_roll(Stage::confirmation, array_of(nothing()));
}

Passage::Step Passage::download() {
  return hand_off(Stage::download, [](Passage& self) {
    Collective& request = self.request_;
    if (request.value.dtype() != DType::invalid) request.value = to_host(request.value);
    request.prepared.reset();
  });
}

Passage::Step Passage::call_roll(Stage stage, Act::Array answers) {
  stage_ = stage;
  return RollCall{std::move(answers)};
}

Passage::Step Passage::hand_off(Stage stage, std::function<void(Passage&)> work) {
  stage_ = stage;
  return Job{[self = shared_from_this(), work = std::move(work)] { work(*self); }};
}

}  // namespace troupe

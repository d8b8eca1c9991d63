#include "actors/actor.hpp"

#include "messages/fail.hpp"

namespace troupe {
namespace {

constexpr caf::atom_value error_category = caf::atom("troupe");

// CAF cannot withdraw a scheduled message. So an actor keeps one, whatever the number of its calls,
// and a near one, because that message keeps its receiver's memory.
constexpr std::chrono::seconds max_alarm_delay{1};
constexpr std::string_view was_killed = "was killed";

caf::error to_exit_reason(const Status& status) {
  return {static_cast<std::uint8_t>(status.code), error_category,
          caf::make_message(status.message)};
}

}  // namespace

Status to_status(const caf::error& reason) {
  if (reason && reason.category() == error_category &&
      reason.context().match_elements<std::string>()) {
    return {static_cast<Code>(reason.code()), reason.context().get_as<std::string>(0)};
  }
  return {Code::unavailable, "the connection was closed"};
}

void end_actor(caf::abstract_actor& actor, const Status& reason) {
  actor.enqueue(caf::make_mailbox_element(nullptr, caf::make_message_id(), {},
                                          caf::exit_msg{nullptr, to_exit_reason(reason)}),
                nullptr);
}

Supervised::Supervised(caf::scheduled_actor* actor, ServicesPtr services)
    : actor_(actor), services_(std::move(services)) {
  // Spawning gives this thread a share in the system's logger, and no other thread could destroy
  // the system while it had that.
  caf::logger::set_current_actor_system(nullptr);
}

void Supervised::install_handlers() {
  // By default, CAF prints an unexpected message, and an error in answer ends its sender.
  actor_->set_default_handler([this](caf::scheduled_actor* self, caf::message_view& message) {
    if (message.content().match_elements<Probe>()) take(message.content().get_as<Probe>(0));
    return caf::drop(self, message);
  });
  actor_->set_error_handler([](caf::error&) {});
  actor_->set_exception_handler(
      [](std::exception_ptr& exception) { return to_exit_reason(status_of(exception)); });
  actor_->set_down_handler([this](caf::down_msg& down) {
    std::erase_if(children_,
                  [&](const caf::actor& child) { return child.address() == down.source; });
    on_down(down.source, to_status(down.reason));
  });
}

void Supervised::shut_down(const caf::error& reason) {
  const Status status = to_status(reason);
  if (Condition last = condition(); !last.is_spare || status.message.ends_with(was_killed)) {
    services_->journal->note_exit({id(), kind(), std::move(last.state), status}, now());
  }
  on_exit(status);
  for (const caf::actor& child : children_) end_actor(child, status);
}

std::string Supervised::kind() const {
  return std::string(actor_->name()).substr(actor_name_prefix.size());
}

void Supervised::take(const Probe& probe) {
  const std::uint64_t target = probe.census->target();
  if (target == 0 || target == id()) {
    // Being looked at must not end an actor.
    if (Status status = attempt([&] { answer(probe); }); !status.ok()) {
      probe.census->conclude(std::move(status));
    }
  }
  if (target == id()) return;
  for (const caf::actor& child : children_) {
    child->enqueue(
        caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, Probe{probe.census, id()}),
        nullptr);
  }
}

void Supervised::answer(const Probe& probe) {
  Census& census = *probe.census;
  const ActorMessage message = census.target() == id() ? census.message() : ActorMessage();
  const bool is_kill = message.kind == ActorMessage::Kind::kill;
  require(is_kill || message.kind == ActorMessage::Kind::describe || obey(message),
          "{} {} does not take that message", kind(), id());
  auto [state, backlog, is_spare] = condition();
  census.add({id(), probe.parent, kind(), std::move(state), actor_->mailbox().size() + backlog});
  if (!is_kill) return testify(probe.census);
  // The answer must leave before the node can go down with this actor.
  census.conclude();
  be_killed({Code::aborted, fmt::format("{} {} {}", kind(), id(), was_killed)});
}

Deadline Supervised::now() const {
  return actor_->clock().now();
}

void Supervised::quit(const Status& reason) {
  actor_->quit(to_exit_reason(reason));
}

void Supervised::set_alarm(Deadline due) {
  if (alarm_ && *alarm_ <= due) return;
  alarm_ = std::min(due, now() + max_alarm_delay);
  actor_->clock().schedule_message(
      *alarm_, actor_->ctrl(),
      caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, Wake{*alarm_}));
}

void Supervised::silence(const Wake& wake) {
  if (alarm_ == wake.due) alarm_.reset();
}

}  // namespace troupe

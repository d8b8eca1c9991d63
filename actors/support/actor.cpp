#include "actors/support/actor.hpp"

#include "actors/caf/remote_actors.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr caf::atom_value error_category = caf::atom("troupe");

// CAF cannot withdraw a scheduled message. So an actor schedules one Timer for all its calls, and
// at most this far ahead, because the message keeps its receiver's memory alive.
constexpr std::chrono::seconds max_alarm_delay{1};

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

ActorBase::ActorBase(caf::scheduled_actor* actor, WorkerEnvPtr env)
    : actor_(actor), env_(std::move(env)) {
  release_logger();
}

void ActorBase::install_handlers() {
  // By default, CAF prints an unexpected message, and responds with an error that ends its sender.
  actor_->set_default_handler([this](caf::scheduled_actor* self, caf::message_view& message) {
    if (message.content().match_elements<InspectChild>()) {
      inspect_subtree(message.content().get_as<InspectChild>(0));
    }
    return caf::drop(self, message);
  });
  actor_->set_error_handler([](caf::error&) {});
  actor_->set_exception_handler(
      [](std::exception_ptr& exception) { return to_exit_reason(status_of(exception)); });
  actor_->set_down_handler([this](caf::down_msg& down) {
    children_.erase(down.source);
    on_down(down.source, to_status(down.reason));
  });
}

void ActorBase::shut_down(const caf::error& reason) {
  const Status status = to_status(reason);
  if (Summary last = summary(); !last.is_idle || was_killed_) {
    env_->stats->record_exit({id(), kind(), std::move(last.state), status}, now());
  }
  on_exit(status);
  for (const auto& [address, child] : children_) end_actor(child, status);
}

std::string ActorBase::kind() const {
  return std::string(actor_->name()).substr(actor_name_prefix.size());
}

void ActorBase::inspect_subtree(const InspectChild& request) {
  const std::uint64_t target = request.report->target();
  if (target == 0 || target == id()) {
    // Being inspected must not end an actor.
    if (Status status = catch_status([&] { report_on_self(request); }); !status.ok()) {
      request.report->finish(std::move(status));
    }
  }
  if (target == id()) return;
  for (const auto& [address, child] : children_) {
    child->enqueue(caf::make_mailbox_element(nullptr, caf::make_message_id(), {},
                                             InspectChild{request.report, id()}),
                   nullptr);
  }
}

void ActorBase::report_on_self(const InspectChild& request) {
  ReportBuilder& report = *request.report;
  const ActorMessage message = report.target() == id() ? report.message() : ActorMessage();
  const bool is_kill = message.kind == ActorMessage::Kind::kill;
  require(is_kill || message.kind == ActorMessage::Kind::describe || handle_admin(message),
          "{} {} does not take that message", kind(), id());
  Summary row = summary();
  report.add({id(), row.parent != 0 ? row.parent : request.parent, kind(), std::move(row.state),
              actor_->mailbox().size() + row.backlog});
  if (!is_kill) return add_to_report(request.report);
  // The report must leave before the node can go down with this actor.
  report.finish();
  was_killed_ = true;
  on_kill({Code::aborted, fmt::format("{} {} was killed", kind(), id())});
}

TimePoint ActorBase::now() const {
  return actor_->clock().now();
}

void ActorBase::quit(const Status& reason) {
  actor_->quit(to_exit_reason(reason));
}

void ActorBase::set_alarm(TimePoint due) {
  if (alarm_ && *alarm_ <= due) return;
  alarm_ = std::min(due, now() + max_alarm_delay);
  actor_->clock().schedule_message(
      *alarm_, actor_->ctrl(),
      caf::make_mailbox_element(nullptr, caf::make_message_id(), {}, Timer{*alarm_}));
}

void ActorBase::clear_alarm(const Timer& timer) {
  if (alarm_ == timer.due) alarm_.reset();
}

}  // namespace troupe

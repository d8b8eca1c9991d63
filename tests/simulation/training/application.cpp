#include "tests/simulation/training/application.hpp"

#include <fmt/ranges.h>

#include "actors/links/link_failures.hpp"
#include "actors/support/actor.hpp"
#include "messages/support/overloaded.hpp"
#include "runtime/training/job_client.hpp"
#include "tests/simulation/training/ledger.hpp"

namespace troupe::test {
namespace {

/// Whether a worker may be lost like this. Any other reason is a breach of the protocol.
bool is_loss_by_fault(const std::string& reason) {
  constexpr std::array causes{"has been silent",
                              "connection was closed",
                              "Connection refused",
                              "no connection within",
                              "is shutting down",
                              "in time",
                              "timed out",
                              "coordinator is gone",
                              "part in the job is over"};
  return std::ranges::any_of(causes,
                             [&](const char* it) { return reason.find(it) != std::string::npos; });
}

}  // namespace

Application::Application(World& world, Audit& audit, CoordinatorId id)
    : world_(&world), audit_(&audit), id_(id), runner_(world.runner_of(id.process)) {}

void Application::start(const LocalNode& node, JobConfig config, std::int64_t last_step) {
  note(fmt::format("starts from step {} with {}", config.first_step, config.nodes));
  last_step_ = last_step;
  feeds_rows_ = config.batch_rows == 0;
  if (config.has_live_nodes) {
    for (const std::string& address : config.nodes) listed_.push_back(Address::parse(address).port);
  }
  config.emit = [weak = weak_from_this()](const JobEvent& event) {
    if (const auto self = weak.lock())
      self->post([that = self.get(), event] { that->hear(event); });
  };
  world_->run_in(id_.process, [&] {
    coordinator_ = add_child(node.actor(), spawn_coordinator(node.env(), std::move(config)));
  });
}

void Application::note(const std::string& text) const {
  audit_->note(id_.process, fmt::format("term {} {}", id_.term, text));
}

// The world runs tasks in any order, so each runs the oldest.
void Application::post(Task task) {
  if (is_closed_) return;
  tasks_.push_back(std::move(task));
  runner_->post([self = shared_from_this()] {
    if (self->is_closed_ || self->is_stuck_) return;
    const Task oldest = std::move(self->tasks_.front());
    self->tasks_.pop_front();
    oldest();
    self->permit();
  });
}

void Application::close() {
  if (std::exchange(is_closed_, true)) return;
  note("ends");
  end_actor(coordinator_, {Code::cancelled, "its trainer has been destroyed"});
}

// Requests

void Application::train_until(std::int64_t step) {
  post([this, step] { last_step_ = step; });
}

void Application::permit() {
  if (!is_ready_ || is_paused_ || is_halting_ || is_evaluating_ || is_ending_ || is_closed_) return;
  PermitSteps steps{std::min(last_step_, reported_ + JobClient::max_steps_ahead)};
  if (!failure_.ok() || std::exchange(permitted_, steps.last) == steps.last) return;
  for (std::int64_t step = reported_ + 1; step <= steps.last; ++step) {
    if (!permitted_at_.try_emplace(step, audit_->moment()).second || !feeds_rows_) continue;
    steps.batches[step] =
        ledger::rows(step, 0, ledger::batch_rows, static_cast<std::int64_t>(audit_->moment()));
  }
  send_inline(coordinator_, std::move(steps));
}

void Application::pause(bool is_paused) {
  if (is_paused && !is_paused_) halt();
  is_paused_ = is_paused;
}

void Application::halt() {
  post([this] {
    if (is_ready_ && !std::exchange(is_halting_, true)) send_inline(coordinator_, HaltSteps{});
  });
}

void Application::list_nodes(const std::vector<int>& processes) {
  if (processes == listed_) return;
  note(fmt::format("learns that {} are alive", processes));
  listed_ = processes;
  listed_at_ = world_->now();
  ListNodes list;
  for (const int process : processes) list.addresses.push_back(address_of_process(process));
  send_async(coordinator_, std::move(list));
}

void Application::offer_node(int process) {
  send_async(coordinator_, OfferNode{address_of_process(process), Promise<>::make()});
}

template <class T>
Promise<T> Application::request(const std::function<void(const Status&, const T&)>& on_answer) {
  ++open_requests_;
  return Promise<T>::make([weak = weak_from_this(), on_answer](const Status& status, T& value) {
    const auto self = weak.lock();
    if (!self) return;
    self->post([that = self.get(), on_answer, status, value] {
      --that->open_requests_;
      if (!status.ok()) that->note("has a request fail: " + status.message);
      that->audit_->check(status.ok() || is_transient(status), "a request has failed: {}",
                          status.message);
      on_answer(status, value);
    });
  });
}

void Application::evaluate() {
  post([this] {
    const bool has_steps_under_way = permitted_at_.upper_bound(reported_) != permitted_at_.end();
    if (!is_ready_ || is_evaluating_ || is_halting_ || has_steps_under_way) return;
    is_evaluating_ = true;
    // The rows of the next step make the result tell the state and the rows apart.
    const std::int64_t next = reported_ + 1;
    const auto check = [this, next](const Status& status, const TensorsByName& outputs) {
      is_evaluating_ = false;
      if (!status.ok()) return;
      audit_->count("evaluations");
      // A worker that returns may bring steps that an earlier coordinator has permitted.
      audit_->check(reported_ >= next || ledger::counts_steps(outputs.at("counts"),
                                                              std::min(next, ledger::max_steps)),
                    "an evaluation after step {} is wrong", next - 1);
    };
    send_inline(
        coordinator_,
        EvaluateRows{next, ledger::batch_rows,
                     feeds_rows_ ? ledger::rows(next, 0, ledger::batch_rows, 0) : TensorsByName(),
                     request<TensorsByName>(check)});
  });
}

void Application::check_snapshot(const Snapshot& state, std::int64_t earliest) {
  audit_->check_state(state);
  const std::int64_t step = state.version.step;
  audit_->check(step >= earliest && step <= reported_,
                "a snapshot has step {}, but was taken between steps {} and {}", step, earliest,
                reported_);
  // Until this term has taken a step, a worker that returns may bring a better state.
  const bool is_own = state.version.term == id_.term && state.version.epoch > 0;
  if (!is_own || !audit_->violation().empty()) return;
  const std::int64_t lineage = state.variables.at("lineage").values<std::int64_t>()[0];
  audit_->check(lineages_.try_emplace(step, lineage).first->second == lineage,
                "a snapshot differs from what was reported of step {}", step);
}

void Application::take_snapshot() {
  post([this] {
    if (!is_ready_) return;
    const auto save = [this, earliest = reported_](const Status& status, const Snapshot& state) {
      if (!status.ok()) return;
      note(fmt::format("saves step {}", state.version.step));
      check_snapshot(state, earliest);
      audit_->save(id_, state);
    };
    send_inline(coordinator_, FetchSnapshot{{}, request<Snapshot>(save)});
  });
}

void Application::compare_members() {
  post([this] {
    if (!is_ready_ || open_requests_ > 0) return;
    for (const int member : std::set(members_)) {
      const auto compare = [this, member, earliest = reported_](const Status& status,
                                                                const Snapshot& state) {
        if (!status.ok()) return;
        check_snapshot(state, earliest);
        if (state.version.step == reported_) compared_.insert(member);
      };
      send_inline(coordinator_,
                  FetchSnapshot{address_of_process(member), request<Snapshot>(compare)});
    }
  });
}

void Application::end_job() {
  post([this] {
    is_ending_ = true;
    send_inline(coordinator_, EndJob{});
  });
}

// Events

void Application::hear(const JobEvent& event) {
  std::visit(Overloaded{
                 [&](const TrainingStep& step) { hear_step(step); },
                 [&](const TrainingEvent& each) { hear_event(each); },
                 [&](const JobGathered& gathered) {
                   note(fmt::format("has gathered at step {}", gathered.step));
                   audit_->check(!gathered_at_, "a coordinator has gathered twice");
                   audit_->count("takeovers", gathered.is_takeover);
                   gathered_at_ = reported_ = gathered.step;
                 },
                 [&](JobReady) { open_log(); },
                 [&](const MembersChanged& changed) {
                   members_.clear();
                   for (const auto& address : changed.addresses)
                     members_.insert(Address::parse(address).port);
                 },
                 [&](JobHalted) {
                   audit_->count("halts");
                   audit_->check(std::exchange(is_halting_, false), "a job has halted unasked");
                   permitted_ = 0;
                 },
                 [&](StopRequested) { audit_->check(false, "nobody has asked to stop"); },
                 [&](const JobFailed& failed) {
                   note("fails: " + failed.reason.message);
                   failure_ = failed.reason;
                 },
                 [&](const CoordinatorExited& exit) {
                   note("has exited: " + exit.reason.message);
                   const bool is_deposed = exit.reason.code == Code::aborted && !feeds_rows_;
                   audit_->count("coordinators refused by a worker",
                                 exit.reason.message.ends_with("taken the job over"));
                   audit_->check(is_deposed || is_ending_, "a coordinator has exited: {}",
                                 exit.reason.message);
                   close();
                 },
             },
             event);
}

void Application::open_log() {
  note(fmt::format("is ready after step {}", reported_));
  is_ready_ = true;
  waiting_since_.reset();
  if (!audit_->open_log(id_, gathered_at_.value())) return close();
  audit_->log_step(id_, reported_, false);
}

void Application::hear_step(const TrainingStep& step) {
  audit_->check(gathered_at_ && step.number == reported_ + 1 && failure_.ok(),
                "step {} is reported after step {}", step.number, reported_);
  reported_ = step.number;
  compared_.clear();
  if (!is_ready_) return;
  const auto permitted = permitted_at_.find(step.number);
  const bool is_new = permitted != permitted_at_.end() && !epoch_members_.empty();
  note(fmt::format("reports step {}", step.number));
  audit_->count("steps");
  if (is_new) audit_->check_progress(id_, epoch_members_, permitted->second);
  if (is_new || feeds_rows_) check_outputs(step);
  if (audit_->log_step(id_, step.number, is_new || feeds_rows_)) return;
  audit_->count("coordinators fenced off");
  close();
}

void Application::check_outputs(const TrainingStep& step) {
  std::int64_t rows = 0;
  for (const TrainingStep::Share& share : step.shares) {
    rows += share.rows;
    audit_->count("shares that a lost member did not report", share.outputs.empty());
    if (share.outputs.empty()) continue;
    for (const auto& [name, number] :
         {std::pair("before", step.number - 1), {"after", step.number}}) {
      const std::int64_t lineage = share.outputs.at(name).values<std::int64_t>()[0];
      audit_->check(lineages_.try_emplace(number, lineage).first->second == lineage,
                    "the members' states {} step {} are not those that were reported", name,
                    step.number);
    }
  }
  audit_->check(step.shares.empty() || rows == ledger::batch_rows, "step {} has {} rows",
                step.number, rows);
}

void Application::hear_event(const TrainingEvent& event) {
  note(fmt::format("after step {}: {} {} {}", event.step, event.name, event.nodes, event.reason));
  if (event.name == "lost") {
    losses_[Address::parse(event.nodes.at(0)).port] = world_->now();
    audit_->check(is_loss_by_fault(event.reason), "no fault explains: {}", event.reason);
  } else if (event.name == "waiting") {
    audit_->count("waits of a minority", event.reason.starts_with("only "));
    waiting_since_ = waiting_since_.value_or(world_->now());
  } else {
    audit_->count("epochs");
    waiting_since_.reset();
    epoch_members_ = audit_->check_epoch(id_, event);
    // A loss may be reported late, when the worker is back already.
    for (const std::string& member : event.nodes) losses_.erase(Address::parse(member).port);
    if (listed_at_ < world_->now()) audit_->check_majority(id_, listed_, losses_);
  }
}

}  // namespace troupe::test

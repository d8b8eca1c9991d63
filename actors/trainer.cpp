#include "actors/links/link_failures.hpp"
#include "actors/support/spawn.hpp"
#include "actors/training/trainer_state.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"

namespace troupe {
namespace {

/// Names the first entry in which two identities differ. Empty if there is none.
std::string difference_between(const JobIdentity& ours, const JobIdentity& theirs) {
  JobIdentity all = ours;
  all.insert(theirs.begin(), theirs.end());
  for (const auto& [key, unused] : all) {
    const auto value_in = [&key = key](const JobIdentity& identity) {
      return identity.contains(key) ? identity.at(key) : "none";
    };
    if (value_in(ours) == value_in(theirs)) continue;
    return fmt::format("{} differs: the worker has {}, and the coordinator {}", key, value_in(ours),
                       value_in(theirs));
  }
  return {};
}

}  // namespace

TrainerState::Behavior TrainerState::behavior() {
  if (!host_ && env().session_memory > 0) {
    budget_ = std::make_shared<MemoryBudget>(env().session_memory);
  }
  on_drain_.emplace(env().drain_gate->closed(),
                    [self = handle()](const Status&) { send_async(self, DrainBegun{}); });
  return {
      [this](PacketArrived& arrived) {
        read(arrived.epoch, std::move(arrived.packet));
        advance();
      },
      [this](WorkDone& done) {
        std::exchange(after_work_, {})(done);
        advance();
      },
      [this](RowsRead& read) {
        std::exchange(after_read_, {})(read);
        advance();
      },
      [this](const JoinEpoch& order) {
        if (order.token != token_ || (join_ && join_->epoch > order.epoch)) return;
        join_ = order;
        advance();
      },
      [this](const LinkLost& lost) {
        on_link_lost(lost.epoch, lost.reason);
        advance();
      },
      [this](const OpenTrainer& request) {
        attach(request);
        advance();
      },
      [this](DrainBegun) {
        if (!version_.exists()) return quit(DrainGate::refusal());
        tell(job::Leaving{});
      },
      [this](RequestStop) { tell(job::Leaving{.stops_job = true}); },
      [this](ReadSnapshot& request) {
        snapshot_request_ = std::move(request.snapshot);
        advance();
      },
      [this](const Timer& timer) {
        clear_alarm(timer);
        check_deadlines();
        advance();
      },
  };
}

void TrainerState::attach(const OpenTrainer& request) {
  const std::string difference = host_ ? difference_between(host_->identity, request.identity) : "";
  if (!difference.empty()) {
    const Status refusal{Code::failed_precondition, difference};
    if (!version_.exists() && !link_) host_->end(refusal);
    return send(request.client, TrainerRefused{refusal, version_.exists()});
  }
  if (request.term < term_) {
    const Status refusal{Code::aborted, "a later coordinator has taken the job over"};
    return send(request.client, TrainerRefused{refusal, version_.exists()});
  }
  detach("a coordinator has connected anew");
  job_ = request.job;
  env().log("session_opened", job_, "");
  term_ = request.term;
  token_ = request.token;
  is_local_ = request.is_local;
  link_ = accept_link(token_, is_local_);
  Address advertised = env().advertised;
  if (advertised.port == 0) advertised.port = env().transport->port();
  send(request.client, TrainerOpened{handle(), advertised});
  if (!env().drain_gate->is_open()) tell(job::Leaving{});
}

void TrainerState::detach(const std::string& reason) {
  if (link_) env().log("session_closed", job_, reason);
  end_epoch();
  link_.reset();
  token_ = 0;
  join_.reset();
  seal_.reset();
  load_.reset();
  followers_.clear();
  receiving_.reset();
  evaluations_.clear();
  give_up_at_.reset();
}

Link::Events TrainerState::events_for(std::uint64_t token) const {
  Link::Events events = link_events(token);
  events.budget = budget_;
  return events;
}

LinkPtr TrainerState::accept_link(std::uint64_t token, bool is_local) const {
  return is_local ? env().local_links->open(token, events_for(token))
                  : env().transport->accept(token, events_for(token));
}

void TrainerState::tell(job::Message message) {
  if (link_) job::send_on(*link_, std::move(message));
}

void TrainerState::read(std::uint64_t token, Packet packet) {
  if (receiving_ && token == receiving_->token) {
    if (!receiving_->failure.ok()) return;
    receiving_->failure = catch_status([&] {
      if (const auto result = receiving_->receiver.receive(std::move(packet)))
        followers_.keep_result(*result);
    });
  } else if (token == token_) {
    obey(job::from_packet(std::move(packet)));
  } else {
    followers_.receive(token, std::move(packet), now());
  }
}

void TrainerState::obey(job::Message message) {
  std::visit(
      Overloaded{
          [&](job::Permit& permit) {
            if (inputs_) inputs_->permit(std::move(permit), now());
          },
          [&](job::Load& load) { load_ = std::move(load); },
          [&](job::Seal& seal) {
            end_epoch();
            seal_ = seal;
          },
          [&](job::Begin& begin) {
            require(version_.exists() && !step_ && !receiving_, "it is not ready to begin");
            inputs_ = std::make_shared<StepInputs>(begin, version_.step);
          },
          [&](job::Serve& order) {
            require(version_.exists(), "it has no state to send");
            followers_.add(order, accept_link(order.token, order.is_local && is_local_), now());
          },
          [&](job::Finish& order) { followers_.finish(order.token, now()); },
          [&](job::Receive& order) { begin_receiving(order); },
          [&](job::Evaluate& order) {
            require(version_.exists() && evaluations_.size() < max_evaluations,
                    "it cannot evaluate now");
            evaluations_.push_back(std::make_shared<Evaluation>(Evaluation{std::move(order)}));
          },
          [&](job::Dismiss& order) {
            if (host_) host_->end(order.status);
            detach("its part in the job is over");
            quit({Code::cancelled, "its part in the job is over"});
          },
          [](auto&) { job::refuse_unexpected(); },
      },
      message);
}

void TrainerState::on_link_lost(std::uint64_t token, const Status& reason) {
  followers_.remove(token);
  if (receiving_ && token == receiving_->token && receiving_->failure.ok()) {
    receiving_->failure = reason;
  }
  if (token != token_) return;
  detach("the coordinator is gone: " + reason.message);
  if (host_) return;
  const TimePoint::duration wait = is_silence(reason)
                                       ? std::max<TimePoint::duration>(wait_after_silence, timeout_)
                                       : wait_after_close;
  give_up_at_ = version_.exists() ? now() + wait : now();
  check_deadlines();
}

void TrainerState::check_deadlines() {
  if (give_up_at_ && *give_up_at_ <= now()) {
    if (version_.exists()) env().log("state_dropped", job_, "no coordinator has come back");
    return quit({Code::unavailable, "the job's coordinator is gone"});
  }
  if (give_up_at_) set_alarm(*give_up_at_);
  if (!step_ || !step_->cancel_at) return;
  if (*step_->cancel_at > now()) return set_alarm(*step_->cancel_at);
  send(session_, Cancel{step_->call, {Code::aborted, "its epoch has ended"}});
}

TrainerState::Summary TrainerState::summary() const {
  if (!version_.exists()) return {receiving_ ? "receiving the state" : "without a state"};
  std::string state = fmt::format("after step {}", version_.step);
  if (inputs_) {
    state += fmt::format(", rank {} of {}", inputs_->epoch().rank, inputs_->epoch().size);
  }
  if (receiving_) state += ", catching up";
  if (!link_) state += ", without a coordinator";
  return {std::move(state), evaluations_.size()};
}

void TrainerState::add_to_report(const ReportBuilderPtr& report) {
  if (budget_) report->edit([&](NodeReport& totals) { totals.session_bytes += budget_->used(); });
  if (const auto since = inputs_ ? inputs_->awaits_rows_since() : std::nullopt) {
    report->add_wait(id(), {"its rows have not been read", now() - *since});
  }
}

void TrainerState::on_down(const caf::actor_addr& source, const Status& reason) {
  if (member_ != source) return;
  fail_epoch(reason);
  advance();
}

void TrainerState::on_exit(const Status& reason) {
  if (link_) env().log("session_closed", job_, reason.message);
  if (host_) host_->end(reason);
  end_actor(session_, reason);
}

TrainerActor spawn_trainer(const WorkerEnvPtr& env, SessionActor session,
                           std::shared_ptr<TrainerHost> host) {
  return spawn_actor<TrainerState>(env, std::move(session), std::move(host));
}

}  // namespace troupe

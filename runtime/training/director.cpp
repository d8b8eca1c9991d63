#include "runtime/training/director.hpp"

#include <algorithm>

#include "messages/fail.hpp"

namespace troupe {
namespace {

/// Whether it is a failure of the network or of a process, and not of the work itself.
bool may_pass(const Status& failure) {
  return failure.code == Code::unavailable || failure.code == Code::deadline_exceeded ||
         failure.code == Code::aborted || failure.code == Code::cancelled;
}

}  // namespace

Director::Director(Crew& crew, TrainerOptions options, NamedTensors variables)
    : crew_(&crew),
      options_(std::move(options)),
      held_{options_.steps_done, std::move(variables)},
      applied_(held_.step),
      started_(held_.step),
      members_(options_.nodes) {
  for (const std::string& node : members_) crew_->enlist(node, held_);
}

void Director::run_until(std::int64_t step, const std::stop_token& stop) {
  if (!ending_.ok()) throw Error(ending_);
  or_end([&] {
    while (true) {
      const std::int64_t last = stop.stop_requested() || thrown_by_listener_ ? started_ : step;
      if (applied_ >= last) return;
      switch (phase_) {
        case Phase::gathering: gather(stop); break;
        case Phase::stepping: this->step(last); break;
        case Phase::recovering: recover(); break;
      }
    }
  });
  if (thrown_by_listener_) std::rethrow_exception(std::exchange(thrown_by_listener_, {}));
}

const TrainingState& Director::state() {
  if (held_.step == applied_) return held_;
  if (!ending_.ok()) throw Error(ending_);
  or_end([&] {
    if (phase_ == Phase::stepping && survives([&] { held_ = crew_->fetch(0); })) return;
    recover();
  });
  return held_;
}

void Director::enlist_candidates() {
  for (const std::string& node : std::exchange(candidates_, {})) {
    const Status status = attempt([&] { crew_->enlist(node, held_); });
    if (status.ok()) {
      members_.push_back(node);
    } else {
      leave_out(node, status, may_pass(status) ? Timeout(1) : pause_after_refusal);
    }
  }
}

void Director::gather(const std::stop_token& stop) {
  take_arrivals({}, stop);
  enlist_candidates();
  if (std::ssize(members_) < options_.min_members) return await_members(stop);
  if (!survives([&] { crew_->form_group(); })) return;
  phase_ = Phase::stepping;
  is_brisk_ = false;
  announced_shortage_.clear();
  announce("formed", members_);
}

void Director::await_members(const std::stop_token& stop) {
  const std::string shortage =
      fmt::format("{} of at least {} members are there", members_.size(), options_.min_members);
  if (!waiting_since_) waiting_since_ = crew_->now();
  const Timeout left = options_.timeout - (crew_->now() - *waiting_since_);
  if (left <= Timeout()) {
    fail(Code::unavailable, "{}, after waiting for {:g} s", shortage, options_.timeout.count());
  }
  if (std::exchange(announced_shortage_, shortage) != shortage) {
    announce("waiting", members_, shortage);
  }
  if (!thrown_by_listener_) take_arrivals(left, stop);
}

void Director::step(std::int64_t last) {
  take_arrivals({}, {});
  // The steps under way end first, so that neither a newcomer nor a bad batch costs any work.
  while (candidates_.empty() && cause_.ok() && started_ < std::min(last, applied_ + window())) {
    cause_ = attempt([&] { crew_->start(started_ + 1); });
    if (cause_.ok()) ++started_;
  }
  const Crew::Time start = crew_->now();
  if (started_ == applied_) {
    phase_ = Phase::recovering;
  } else if (survives([&] { crew_->await(applied_ + 1); })) {
    is_brisk_ = crew_->now() - start < std::min<Timeout>(max_brisk_step, options_.timeout / 100);
    apply_next();
  }
}

std::int64_t Director::window() const {
  if (!is_brisk_) return 1;
  return std::min<std::int64_t>(max_steps_under_way, max_calls_under_way / std::ssize(members_));
}

void Director::recover() {
  crew_->seal();
  const std::map<std::string, Status> lost = collect_state();
  while (applied_ < held_.step) apply_next();
  crew_->disband();
  started_ = applied_;
  phase_ = Phase::gathering;

  std::vector<std::string> survivors = std::exchange(members_, {});
  std::erase_if(survivors, [&](const std::string& node) { return lost.contains(node); });
  for (const auto& [node, reason] : lost) leave_out(node, reason);
  if (held_.step != applied_) {
    fail(Code::unavailable, "no member is left that has step {}: {}", applied_,
         lost.begin()->second.message);
  }
  if (lost.empty() && !cause_.ok()) judge(survivors);
  cause_ = {};
  candidates_.insert(candidates_.begin(), survivors.begin(), survivors.end());
  // There may be no further step, and the survivors are members all the same.
  enlist_candidates();
}

std::map<std::string, Status> Director::collect_state() {
  std::map<std::string, Status> lost;
  const auto answers = [&](int rank, const auto& question) {
    Status status = attempt(question);
    if (status.ok()) return true;
    lost[members_[rank]] = std::move(status);
    return false;
  };
  std::multimap<std::int64_t, int, std::greater<>> ranks_by_step;
  for (int rank = 0; rank < std::ssize(members_); ++rank) {
    answers(rank, [&] { ranks_by_step.emplace(crew_->report(rank), rank); });
  }
  for (const auto& entry : ranks_by_step) {
    if (entry.first == held_.step) break;
    if (answers(entry.second, [&] { held_ = crew_->fetch(entry.second); })) break;
  }
  return lost;
}

void Director::judge(std::vector<std::string>& survivors) {
  const auto is_new = [&](const std::string& node) { return newcomers_.contains(node); };
  // A joiner that the others cannot reach, or that is short of memory, must not end the job.
  if (std::ranges::any_of(survivors, is_new) && !std::ranges::all_of(survivors, is_new)) {
    for (const std::string& node : std::exchange(survivors, {})) {
      if (is_new(node)) {
        leave_out(node, cause_, pause_after_refusal);
      } else {
        survivors.push_back(node);
      }
    }
  } else if (!may_pass(cause_) || ++fruitless_epochs_ >= max_fruitless_epochs) {
    fail(cause_.code, "step {}: {}", applied_ + 1, cause_.message);
  }
}

bool Director::survives(const std::function<void()>& action) {
  Status status = attempt(action);
  if (status.ok()) return true;
  cause_ = std::move(status);
  phase_ = Phase::recovering;
  return false;
}

void Director::or_end(const std::function<void()>& action) {
  try {
    action();
  } catch (...) {
    ending_ = status_of(std::current_exception());
    throw;
  }
}

void Director::tell(const std::function<void()>& listener) {
  try {
    listener();
  } catch (...) {
    if (!thrown_by_listener_) thrown_by_listener_ = std::current_exception();
  }
}

void Director::apply_next() {
  const TrainingStep step = crew_->retire(++applied_);
  // Only now is it clear that these members can train together.
  for (auto node = members_.begin(); !newcomers_.empty() && node != members_.end(); ++node) {
    newcomers_.erase(*node);
  }
  fruitless_epochs_ = 0;
  waiting_since_.reset();
  if (options_.on_step) tell([&] { options_.on_step(step); });
}

void Director::leave_out(const std::string& node, const Status& reason, Timeout pause) {
  newcomers_.erase(node);
  crew_->seek(node, pause);
  announce("lost", {node}, reason.message);
}

void Director::take_arrivals(Timeout patience, const std::stop_token& stop) {
  for (const std::string& node : crew_->arrivals(patience, stop)) {
    candidates_.push_back(node);
    newcomers_.insert(node);
  }
}

void Director::announce(std::string name, std::vector<std::string> nodes, std::string reason) {
  const TrainingEvent event{std::move(name), applied_, std::move(nodes), std::move(reason)};
  if (options_.on_event) tell([&] { options_.on_event(event); });
}

}  // namespace troupe

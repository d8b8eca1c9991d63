#include "runtime/training/elastic_coordinator.hpp"

#include <algorithm>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Whether it is a failure of the network or of a process, and not of the work itself.
bool is_transient(const Status& failure) {
  return failure.code == Code::unavailable || failure.code == Code::deadline_exceeded ||
         failure.code == Code::aborted || failure.code == Code::cancelled;
}

}  // namespace

ElasticCoordinator::ElasticCoordinator(WorkerPool& pool, TrainerOptions options,
                                       NamedTensors variables)
    : pool_(&pool),
      options_(std::move(options)),
      state_{options_.steps_done, std::move(variables)},
      applied_(state_.step),
      started_(state_.step),
      members_(options_.nodes) {
  for (const std::string& node : members_) pool_->add_worker(node, state_);
}

void ElasticCoordinator::run_until(std::int64_t step, const std::stop_token& stop) {
  if (!fatal_error_.ok()) throw Error(fatal_error_);
  run_or_terminate([&] {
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

const TrainingState& ElasticCoordinator::state() {
  if (state_.step == applied_) return state_;
  if (!fatal_error_.ok()) throw Error(fatal_error_);
  run_or_terminate([&] {
    if (phase_ == Phase::stepping && run_or_recover([&] { state_ = pool_->fetch(0); })) return;
    recover();
  });
  return state_;
}

void ElasticCoordinator::add_candidates() {
  for (const std::string& node : std::exchange(candidates_, {})) {
    const Status status = catch_status([&] { pool_->add_worker(node, state_); });
    if (status.ok()) {
      members_.push_back(node);
    } else {
      exclude(node, status, is_transient(status) ? Timeout(1) : pause_after_refusal);
    }
  }
}

void ElasticCoordinator::gather(const std::stop_token& stop) {
  collect_candidates({}, stop);
  add_candidates();
  if (std::ssize(members_) < options_.min_members) return await_members(stop);
  if (!run_or_recover([&] { pool_->form_group(); })) return;
  phase_ = Phase::stepping;
  is_pipelined_ = false;
  announced_shortage_.clear();
  emit_event("formed", members_);
}

void ElasticCoordinator::await_members(const std::stop_token& stop) {
  const std::string shortage =
      fmt::format("{} of at least {} members are there", members_.size(), options_.min_members);
  if (!waiting_since_) waiting_since_ = pool_->now();
  const Timeout left = options_.timeout - (pool_->now() - *waiting_since_);
  if (left <= Timeout()) {
    fail(Code::unavailable, "{}, after waiting for {:g} s", shortage, options_.timeout.count());
  }
  if (std::exchange(announced_shortage_, shortage) != shortage) {
    emit_event("waiting", members_, shortage);
  }
  if (!thrown_by_listener_) collect_candidates(left, stop);
}

void ElasticCoordinator::step(std::int64_t last) {
  collect_candidates({}, {});
  // The steps in flight end first, so that neither a newcomer nor a bad batch costs any work.
  while (candidates_.empty() && cause_.ok() &&
         started_ < std::min(last, applied_ + pipeline_depth())) {
    cause_ = catch_status([&] { pool_->start(started_ + 1); });
    if (cause_.ok()) ++started_;
  }
  const WorkerPool::Time start = pool_->now();
  if (started_ == applied_) {
    phase_ = Phase::recovering;
  } else if (run_or_recover([&] { pool_->await(applied_ + 1); })) {
    is_pipelined_ =
        pool_->now() - start < std::min<Timeout>(max_pipelined_step, options_.timeout / 100);
    apply_next();
  }
}

std::int64_t ElasticCoordinator::pipeline_depth() const {
  if (!is_pipelined_) return 1;
  return std::min<std::int64_t>(max_steps_in_flight, max_calls_in_flight / std::ssize(members_));
}

void ElasticCoordinator::recover() {
  pool_->abort_epoch();
  const std::map<std::string, Status> lost = collect_state();
  while (applied_ < state_.step) apply_next();
  pool_->reset();
  started_ = applied_;
  phase_ = Phase::gathering;

  std::vector<std::string> survivors = std::exchange(members_, {});
  std::erase_if(survivors, [&](const std::string& node) { return lost.contains(node); });
  for (const auto& [node, reason] : lost) exclude(node, reason);
  if (state_.step != applied_) {
    fail(Code::unavailable, "no member is left that has step {}: {}", applied_,
         lost.begin()->second.message);
  }
  if (lost.empty() && !cause_.ok()) classify_failure(survivors);
  cause_ = {};
  candidates_.insert(candidates_.begin(), survivors.begin(), survivors.end());
  // There may be no further step, and the survivors are members all the same.
  add_candidates();
}

std::map<std::string, Status> ElasticCoordinator::collect_state() {
  std::map<std::string, Status> lost;
  const auto answers = [&](int rank, const auto& question) {
    Status status = catch_status(question);
    if (status.ok()) return true;
    lost[members_[rank]] = std::move(status);
    return false;
  };
  std::multimap<std::int64_t, int, std::greater<>> ranks_by_step;
  for (int rank = 0; rank < std::ssize(members_); ++rank) {
    answers(rank, [&] { ranks_by_step.emplace(pool_->last_committed_step(rank), rank); });
  }
  for (const auto& entry : ranks_by_step) {
    if (entry.first == state_.step) break;
    if (answers(entry.second, [&] { state_ = pool_->fetch(entry.second); })) break;
  }
  return lost;
}

void ElasticCoordinator::classify_failure(std::vector<std::string>& survivors) {
  const auto is_new = [&](const std::string& node) { return newcomers_.contains(node); };
  // A joiner that the others cannot reach, or that is short of memory, must not end the job.
  if (std::ranges::any_of(survivors, is_new) && !std::ranges::all_of(survivors, is_new)) {
    for (const std::string& node : std::exchange(survivors, {})) {
      if (is_new(node)) {
        exclude(node, cause_, pause_after_refusal);
      } else {
        survivors.push_back(node);
      }
    }
  } else if (!is_transient(cause_) || ++failed_epochs_ >= max_failed_epochs) {
    fail(cause_.code, "step {}: {}", applied_ + 1, cause_.message);
  }
}

bool ElasticCoordinator::run_or_recover(const std::function<void()>& action) {
  Status status = catch_status(action);
  if (status.ok()) return true;
  cause_ = std::move(status);
  phase_ = Phase::recovering;
  return false;
}

void ElasticCoordinator::run_or_terminate(const std::function<void()>& action) {
  try {
    action();
  } catch (...) {
    fatal_error_ = status_of(std::current_exception());
    throw;
  }
}

void ElasticCoordinator::notify(const std::function<void()>& listener) {
  try {
    listener();
  } catch (...) {
    if (!thrown_by_listener_) thrown_by_listener_ = std::current_exception();
  }
}

void ElasticCoordinator::apply_next() {
  const TrainingStep step = pool_->pop_result(++applied_);
  // Only now is it clear that these members can train together.
  for (auto node = members_.begin(); !newcomers_.empty() && node != members_.end(); ++node) {
    newcomers_.erase(*node);
  }
  failed_epochs_ = 0;
  waiting_since_.reset();
  if (options_.on_step) notify([&] { options_.on_step(step); });
}

void ElasticCoordinator::exclude(const std::string& node, const Status& reason, Timeout pause) {
  newcomers_.erase(node);
  pool_->start_probing(node, pause);
  emit_event("lost", {node}, reason.message);
}

void ElasticCoordinator::collect_candidates(Timeout timeout, const std::stop_token& stop) {
  for (const std::string& node : pool_->take_reachable(timeout, stop)) {
    candidates_.push_back(node);
    newcomers_.insert(node);
  }
}

void ElasticCoordinator::emit_event(std::string name, std::vector<std::string> nodes,
                                    std::string reason) {
  const TrainingEvent event{std::move(name), applied_, std::move(nodes), std::move(reason)};
  if (options_.on_event) notify([&] { options_.on_event(event); });
}

}  // namespace troupe

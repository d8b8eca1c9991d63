#include "tests/runtime/training/simulated_worker_pool.hpp"

#include <algorithm>

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

/// A coordinator that needs more is going round in circles.
constexpr int max_actions = 200'000;
/// A step takes each member some dozens of messages, tasks and deliveries.
constexpr std::size_t max_burst_per_member = 12;

void check_invariant(bool holds, const char* violation) {
  if (!holds) throw std::logic_error(violation);
}

[[noreturn]] void lose(const std::string& node) {
  throw Error(Code::unavailable, "lost " + node);
}

}  // namespace

SimulatedWorkerPool::SimulatedWorkerPool(const std::vector<std::string>& nodes, unsigned seed)
    : random_(seed) {
  for (const std::string& node : nodes) nodes_[node];
  nodes_["joiner"] = {.is_up = false, .probed_from = now_};
}

void SimulatedWorkerPool::set_fault_rate(unsigned per_thousand) {
  fault_rate_ = per_thousand;
  if (per_thousand > 0) return;
  for (auto& [name, node] : nodes_) node.is_up = true;
  now_ += 1h;
}

void SimulatedWorkerPool::pass_time() {
  check_invariant(++actions_ < max_actions, "the job never ends");
  for (auto events = random_() % 6; events > 0; --events) {
    now_ += 1ms;
    if (world_) {
      world_->run(random_() % (max_burst_per_member * members_.size()));
      advance(members_[random_() % members_.size()]);
    }
    if (random_() % 1000 >= fault_rate_) continue;
    inject_fault(std::next(nodes_.begin(), static_cast<int>(random_() % nodes_.size()))->first);
  }
}

void SimulatedWorkerPool::advance(Member& member) const {
  if (member.is_reachable && member.answered < member.replica.succeeded()) ++member.answered;
  if (member.is_running) member.replica.start_next(started_);
}

void SimulatedWorkerPool::inject_fault(const std::string& node) {
  bool& is_up = nodes_.at(node).is_up;
  if (!std::exchange(is_up, true)) return;
  ++faults_;
  const auto member = std::ranges::find(members_, node, &Member::node);
  if (world_ && member != members_.end() && one_in(5)) {
    broken_epochs_ += std::exchange(is_broken_, true) ? 0 : 1;
    return member->replica.cancel();
  }
  // It may be back before its loss is noticed.
  is_up = one_in(3);
  if (member != members_.end()) cut_off(static_cast<int>(member - members_.begin()));
}

void SimulatedWorkerPool::cut_off(int rank) {
  Member& member = members_[rank];
  member.is_reachable = false;
  if (one_in(3)) return;
  // Its peers hear at once that it has died, and never that it has frozen.
  member.is_running = false;
  if (world_ && one_in(2)) world_->kill(rank);
}

void SimulatedWorkerPool::report_failure() const {
  for (const Member& member : members_) {
    if (!member.is_reachable) lose(member.node);
    if (const Status failure = member.replica.failure(); !failure.ok()) throw Error(failure);
  }
}

const SimulatedWorkerPool::Member& SimulatedWorkerPool::reach(int rank) {
  pass_time();
  const Member& member = members_.at(rank);
  if (!member.is_reachable) lose(member.node);
  return member;
}

void SimulatedWorkerPool::add_worker(const std::string& node, const TrainingState& state) {
  pass_time();
  check_invariant(!world_ && !is_aborted_, "a member is added to an epoch that has begun");
  check_invariant(std::ranges::count(members_, node, &Member::node) == 0, "a node has two ranks");
  check_invariant(!nodes_.at(node).probed_from, "a node that was left out is added");
  check_invariant(state.step == expected_.step,
                  "a member starts from another step than the last applied");
  check_invariant(SimulatedReplica::history_in(state.variables) ==
                      SimulatedReplica::history_in(expected_.variables),
                  "a member starts from other steps than those that were reported");
  if (!nodes_.at(node).is_up) lose(node);
  unplaced_survivors_.erase(node);
  members_.push_back({node, SimulatedReplica(state, epoch_), state.step});
  started_ = state.step;
}

void SimulatedWorkerPool::form_group() {
  pass_time();
  report_failure();
  const int size = static_cast<int>(members_.size());
  world_.emplace(size, random_());
  for (int rank = 0; rank < size; ++rank) members_[rank].replica.assign_rank(*world_, rank, size);
}

void SimulatedWorkerPool::start(std::int64_t step) {
  check_invariant(world_ && !is_aborted_, "a step starts outside an epoch");
  check_invariant(step == ++started_, "a step is skipped or repeated");
  pass_time();
}

void SimulatedWorkerPool::await(std::int64_t step) {
  check_invariant(step <= started_, "a step is awaited that has not started");
  while (std::ranges::any_of(members_, [&](const Member& it) { return it.answered < step; })) {
    if (one_in(3)) report_failure();
    pass_time();
  }
}

TrainingStep SimulatedWorkerPool::pop_result(std::int64_t step) {
  const auto has_it = [&](const Member& it) { return it.replica.state().step >= step; };
  check_invariant(std::ranges::any_of(members_, has_it), "a step is applied that nobody has taken");
  adopted_steps_ += std::ranges::all_of(members_, has_it) ? 0 : 1;
  broken_epochs_ = is_broken_ ? 1 : 0;
  return {step, std::vector(members_.size(), TrainingStep::Share{.rows = epoch_})};
}

void SimulatedWorkerPool::abort_epoch() {
  is_aborted_ = true;
  // It reaches the members one by one, and never one that is cut off.
  for (Member& member : members_) {
    pass_time();
    if (!member.is_reachable) continue;
    member.replica.cancel();
    member.is_running = false;
  }
  const auto is_awaited = [](const Member& it) { return it.is_reachable && it.replica.is_busy(); };
  while (std::ranges::any_of(members_, is_awaited)) pass_time();
}

std::int64_t SimulatedWorkerPool::last_committed_step(int rank) {
  return reach(rank).replica.state().step;
}

TrainingState SimulatedWorkerPool::fetch(int rank) {
  return reach(rank).replica.state();
}

void SimulatedWorkerPool::reset() {
  had_survivor_ = std::ranges::any_of(members_, &Member::is_reachable);
  world_.reset();
  for (const Member& member : std::exchange(members_, {})) {
    if (member.is_reachable) unplaced_survivors_.insert(member.node);
    check_invariant(!member.replica.is_busy(), "a call outlives its node");
    check_invariant(member.replica.state().step == member.replica.succeeded(),
                    "a call's outcome differs from what it has committed");
  }
  is_broken_ = is_aborted_ = false;
  ++epoch_;
}

void SimulatedWorkerPool::start_probing(const std::string& node, Timeout pause) {
  std::optional<Time>& from = nodes_.at(node).probed_from;
  unplaced_survivors_.erase(node);
  check_invariant(!from, "a node is probed twice");
  from = now_ + std::chrono::duration_cast<Time::duration>(pause);
}

std::vector<std::string> SimulatedWorkerPool::take_reachable(Timeout timeout,
                                                             const std::stop_token& /*stop*/) {
  const Time deadline = now_ + std::chrono::ceil<Time::duration>(timeout);
  std::vector<std::string> found;
  while (true) {
    pass_time();
    for (auto& [name, node] : nodes_) {
      const bool is_due = node.is_up && node.probed_from && *node.probed_from <= now_;
      if (!is_due || (fault_rate_ > 0 && !one_in(3))) continue;
      node.probed_from.reset();
      found.push_back(name);
    }
    if (!found.empty() || now_ >= deadline) return found;
    now_ += 1s;
  }
}

}  // namespace troupe::test

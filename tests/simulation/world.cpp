#include "tests/simulation/world.hpp"

#include "actors/support/actor.hpp"
#include "devices/cpu/cpu_device.hpp"

namespace troupe::test {

class World::ProcessRunner final : public ThreadPool {
 public:
  ProcessRunner(std::shared_ptr<Tasks> tasks, int process)
      : tasks_(std::move(tasks)), process_(process) {}

  void post(Task task) override { tasks_->emplace_back(process_, std::move(task)); }
  void stop() override {}

 private:
  std::shared_ptr<Tasks> tasks_;
  int process_;
};

World::World(unsigned seed, bool sends_inline)
    : random_(seed),
      tokens_(seed),
      sends_inline_(sends_inline),
      scheduler_(&dynamic_cast<caf::scheduler::test_coordinator&>(system_.scheduler())) {
  current() = this;
}

World::~World() {
  run();
  scheduler_->clock().cancel_all();
  current() = nullptr;
}

std::shared_ptr<LocalNode> World::start_process(int process) {
  assign_new_actors(no_process);
  auto node =
      std::make_shared<LocalNode>(LocalNode::Options{.devices = {make_cpu_device(1)},
                                                     .network = {.listen = Address{}},
                                                     .session_memory = std::size_t{1} << 30,
                                                     .system = &system_,
                                                     .compute = runner_of(process),
                                                     .transport = network_.transport_of(process),
                                                     .connect = network_.connector_of(process)});
  assign_new_actors(process);
  network_.publish(process, caf::actor_cast<caf::strong_actor_ptr>(node->actor()));
  return node;
}

void World::crash(int process, const LocalNode& node) {
  network_.crash(process, pick(2) == 0);
  end_actor(node.actor(), {Code::unavailable, "it has crashed"});
  while (run_one(process)) {
  }
}

void World::run_in(int process, const Task& action) {
  assign_new_actors(no_process);
  action();
  assign_new_actors(process);
}

std::shared_ptr<ThreadPool> World::runner_of(int process) const {
  return std::make_shared<ProcessRunner>(tasks_, process);
}

void World::assign_new_actors(int process) {
  owners_.resize(system_.latest_actor_id() + 1, process);
}

int World::owner_of(caf::resumable* job) const {
  if (job->subtype() != caf::resumable::scheduled_actor) return no_process;
  const caf::actor_id id = static_cast<caf::scheduled_actor*>(job)->id();
  return id < owners_.size() ? owners_[id] : no_process;
}

bool World::run_one(std::optional<int> only) {
  const std::vector<SimulatedNetwork::Inbox>& inboxes = network_.deliverable();
  auto& jobs = scheduler_->jobs;
  Tasks& tasks = *tasks_;
  choices_.clear();
  std::size_t index = 0;
  const auto consider = [&](int process) {
    if (only.value_or(process) == process && !network_.is_frozen(process))
      choices_.push_back(index);
    ++index;
  };
  for (caf::resumable* job : jobs) consider(owner_of(job));
  for (const auto& [process, task] : tasks) consider(process);
  for (const SimulatedNetwork::Inbox& inbox : inboxes) consider(inbox.process);
  if (choices_.empty()) return false;

  std::size_t choice = choices_[pick(choices_.size())];
  if (choice < jobs.size()) {
    std::swap(jobs.front(), jobs[choice]);
    run_in(owner_of(jobs.front()), [this] { scheduler_->run_once(); });
  } else if (choice -= jobs.size(); choice < tasks.size()) {
    std::swap(tasks.front(), tasks[choice]);
    const auto [process, task] = std::move(tasks.front());
    tasks.pop_front();
    run_in(process, task);
  } else {
    const auto [process, deliveries] = inboxes[choice - tasks.size()];
    const Task delivery = std::move(deliveries->front());
    deliveries->pop_front();
    run_in(process, delivery);
  }
  return true;
}

bool World::run(std::size_t events) {
  while (events > 0 && run_one()) --events;
  return events == 0;
}

void World::stall(TimePoint::duration time) {
  scheduler_->advance_time(time);
}

void World::pass(TimePoint::duration time) {
  for (auto ticks = time / tick; ticks > 0; --ticks) {
    stall(tick);
    run();
  }
}

void World::advance() {
  if (!run_one()) stall(tick);
}

}  // namespace troupe::test

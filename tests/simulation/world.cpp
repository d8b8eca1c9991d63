#include "tests/simulation/world.hpp"

#include "devices/cpu/cpu_device.hpp"

namespace troupe::test {
namespace {

constexpr std::chrono::milliseconds tick{250};

}  // namespace

World::World(unsigned seed, bool sends_inline)
    : random_(seed),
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
  auto node =
      std::make_shared<LocalNode>(LocalNode::Options{.devices = {make_cpu_device(1)},
                                                     .network = {.listen = Address{}},
                                                     .session_memory = std::size_t{1} << 30,
                                                     .system = &system_,
                                                     .compute = compute_,
                                                     .transport = network_.transport_of(process),
                                                     .connect = network_.connector_of(process)});
  network_.publish(process, caf::actor_cast<caf::strong_actor_ptr>(node->actor()));
  return node;
}

bool World::run_one() {
  const std::vector<SimulatedNetwork::Inbox*> inboxes = network_.deliverable();
  auto& jobs = scheduler_->jobs;
  auto& tasks = compute_->tasks;
  const std::size_t choices = jobs.size() + tasks.size() + inboxes.size();
  if (choices == 0) return false;
  std::size_t choice = pick(choices);
  if (choice < jobs.size()) {
    std::swap(jobs.front(), jobs[choice]);
    scheduler_->run_once();
    return true;
  }
  choice -= jobs.size();
  if (choice < tasks.size()) std::swap(tasks.front(), tasks[choice]);
  std::deque<Task>& queue = choice < tasks.size() ? tasks : *inboxes[choice - tasks.size()];
  const Task task = std::move(queue.front());
  queue.pop_front();
  task();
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

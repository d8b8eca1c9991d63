// A context and its nodes, through the public API, under seeded delays, partitions and deaths.
#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "tests/simulation/world.hpp"
#include "tests/support/seeds.hpp"
#include "tests/support/test_ops.hpp"
//
#include <caf/actor_registry.hpp>

namespace troupe::test {
namespace {

constexpr int client = 0;
constexpr int node_count = 2;
constexpr int task_count = node_count + 1;
constexpr int executor_count = 3;
constexpr std::chrono::seconds lease{3};

/// What the seeds have met, so that a scenario that tests nothing fails.
struct Coverage {
  int commits = 0;
  int aborted_commits = 0;
  int cancels = 0;
  int timeouts = 0;
  int lost_nodes = 0;
  int expired_leases = 0;
  int killed_steps = 0;
};

/// Whether a call that has failed like this may have changed variables, as the docs allow.
bool leaves_outcome_open(const Status& failure) {
  const auto has = [&](std::string_view text) {
    return failure.message.find(text) != std::string::npos;
  };
  return has("lost ") || has("did not answer in time");
}

class ClusterScenario {
 public:
  ClusterScenario(World& world, bool has_faults, Coverage& coverage)
      : world_(&world), has_faults_(has_faults), coverage_(&coverage) {
    for (int process = 1; process <= node_count; ++process) {
      nodes_.push_back(world.start_process(process));
      tasks_.push_back(context_.connect(address_of(process)));
    }
    for (const std::string& task : tasks_) {
      shared_.push_back(context_.variable(0, task));
      own_.push_back(context_.variable(0, task));
    }
    for (int i = 0; i < executor_count; ++i)
      executors_.emplace_back(context_, Executor::Mode::async);
    count_everywhere_ = context_.trace("count_everywhere", [&] {
      for (const Variable& counter : shared_) counter.assign_add(1);
      return shared_[1].read() - shared_[2].read();
    });
    count_on_one_ = context_.trace("count_on_one", [](const TensorHandle& counter) {
      Variable(counter).assign_add(1);
      return Variable(counter).read();
    });
    relay_ = context_.trace("relay", [&](const TensorHandle& x) {
      return negative(multiply(add(x, 1, tasks_[1]), 2, tasks_[2]), tasks_[0]);
    });
  }

  void run() {
    for (std::size_t i = 4 + world_->pick(10); i > 0; --i) {
      start_call();
      world_->run(world_->pick(120));
      if (has_faults_ && world_->pick(3) == 0) inject_fault();
    }
    if (is_in_scope_) context_.end_step();
    check_every_call_ends();
    // Partitions heal, and what is still on its way arrives.
    world_->pass(12s);
    check_counters();
    check_survivors_go_on();
  }

 private:
  struct StartedCall {
    TensorHandle result;
    /// The value of the result if it succeeds, unless that depends on other calls.
    std::optional<int> expected;
    /// The counter that it adds 1 to: that of a task, or `shared` for the one on all tasks.
    std::optional<int> counter;
  };
  static constexpr int shared = task_count;

  static std::string address_of(int process) { return fmt::format("host:{}", process); }
  const std::string& any_task() { return tasks_[world_->pick(task_count)]; }

  void start_call() {
    const bool is_hurried = has_faults_ && world_->pick(4) == 0;
    const CallOptions options{
        .timeout = is_hurried ? 500ms : 15s,
        .stop = stops_.emplace_back().get_token(),
        .mirroring = world_->pick(2) == 0 ? MirroringPolicy::all : MirroringPolicy::none,
        .executor = &executors_[world_->pick(executor_count)]};
    const Scope scope(context_, options);
    switch (world_->pick(7)) {
      case 0:
      case 1: return calls_.push_back({(*count_everywhere_)({})[0], 0, shared});
      case 2: return count_on_one_task();
      case 3: return calls_.push_back({(*relay_)({3})[0], -8});
      case 4: return chain_ops();
      case 5: return send_and_receive();
      default: return toggle_scope();
    }
  }

  void count_on_one_task() {
    const int task = static_cast<int>(world_->pick(task_count));
    calls_.push_back({(*count_on_one_)({own_[task].handle()})[0], {}, task});
  }

  /// Most ops stay on the task of the one before, and so are pipelined.
  void chain_ops() {
    TensorHandle x = Tensor::scalar(0);
    std::string task = any_task();
    const int length = 1 + static_cast<int>(world_->pick(6));
    for (int i = 0; i < length; ++i) {
      if (world_->pick(3) == 0) task = any_task();
      x = add(x, 1, task);
    }
    calls_.push_back({x, length});
  }

  void send_and_receive() {
    const int value = static_cast<int>(calls_.size());
    const RendezvousKey key{host_of(any_task()), 1, host_of(any_task()),
                            fmt::format("value_{}", value)};
    context_.execute("Send", {Tensor::scalar(value)}, key.attributes(), {.device = key.source});
    const CallOptions elsewhere{.device = key.destination,
                                .executor = &executors_[world_->pick(executor_count)]};
    calls_.push_back({context_.execute("Recv", {}, key.attributes(), elsewhere)[0], value});
  }

  void toggle_scope() {
    is_in_scope_ = !is_in_scope_;
    if (is_in_scope_) return context_.start_step();
    context_.end_step();
  }

  void inject_fault() {
    SimulatedNetwork& network = world_->network();
    const auto time = 100ms * (1 + world_->pick(60));
    const int process = static_cast<int>(world_->pick(task_count));
    switch (world_->pick(11)) {
      case 0:
      case 1: return network.delay_one(world_->pick(SIZE_MAX), time);
      case 2: return network.partition(process, (process + 1) % task_count, time);
      case 3: return crash(1 + (process % node_count));
      case 4: return world_->stall(time / 2);
      case 5: return world_->pass(time / 2);
      case 6:
      case 7: return kill_a_step(process);
      case 8: return kill_a_step_and_lose(1 + (process % node_count));
      default:
        stops_[stops_.size() - 1 - world_->pick(std::min<std::size_t>(stops_.size(), 3))]
            .request_stop();
    }
  }

  void crash(int process) {
    world_->network().crash(process, world_->pick(2) == 0);
    end_actor(nodes_[process - 1]->actor(), {Code::unavailable, "it has crashed"});
  }

  /// The observer's own connections would be held up too, so it sits in the step's process.
  void kill_a_step(int process) {
    const Observer observer(process == client ? context_.environment()
                                              : Access::make<Environment>(nodes_[process - 1]));
    // The node may have crashed, and the step may end before it is killed.
    catch_status([&] {
      std::vector<NodeReport::Actor> steps = observer.report().actors;
      std::erase_if(
          steps, [](const auto& actor) { return actor.kind != "step" || actor.state == "idle"; });
      if (steps.empty()) return;
      observer.send({}, steps[world_->pick(steps.size())].id, {ActorMessage::Kind::kill});
      ++coverage_->killed_steps;
    });
  }

  /// If the step has decided to commit, its call must report the loss, and not the kill.
  void kill_a_step_and_lose(int process) {
    world_->network().partition(client, process, 1s);
    world_->run();
    kill_a_step(client);
    crash(process);
  }

  void check_every_call_ends() {
    // That is the longest timeout, and the time that a node gets to confirm a commit.
    const TimePoint limit = world_->now() + 15s + 11s;
    const auto has_ended = [](const StartedCall& call) { return call.result.is_ready(); };
    while (!std::ranges::all_of(calls_, has_ended) && world_->now() < limit) world_->advance();
    for (const StartedCall& call : calls_) {
      REQUIRE_MESSAGE(call.result.is_ready(), "a call has outlived its deadline");
      const Status status = catch_status([&] { call.result.dtype(); });
      REQUIRE_MESSAGE((status.ok() || has_faults_), status.message);
      count_outcome(call, status);
      if (!status.ok() || !call.expected) continue;
      int value = 0;
      // Its node may have been lost since.
      const Status fetched = catch_status([&] { value = call.result.item<int>(); });
      REQUIRE_MESSAGE((fetched.ok() || (has_faults_ && leaves_outcome_open(fetched))),
                      fetched.message);
      if (fetched.ok()) REQUIRE(value == *call.expected);
    }
  }

  void count_outcome(const StartedCall& call, const Status& status) {
    coverage_->cancels += status.code == Code::cancelled ? 1 : 0;
    coverage_->timeouts += status.code == Code::deadline_exceeded ? 1 : 0;
    if (!call.counter) return;
    if (!status.ok()) failures_ += status.message + '\n';
    if (call.counter == shared) ++(status.ok() ? coverage_->commits : coverage_->aborted_commits);
    if (status.ok()) ++least_.at(*call.counter);
    if (status.ok() || leaves_outcome_open(status)) ++most_.at(*call.counter);
  }

  /// Nothing if the variable's node has been lost.
  std::optional<int> read(const Variable& counter) {
    int value = 0;
    const Status status = catch_status([&] { value = counter.read().item<int>(); });
    if (status.ok()) return value;
    REQUIRE_MESSAGE((has_faults_ && status.message.starts_with("lost ")), status.message);
    ++(status.message.ends_with("lease has run out") ? coverage_->expired_leases
                                                     : coverage_->lost_nodes);
    return {};
  }

  void check_counters() {
    INFO("the calls that count have failed with:\n", failures_);
    const int everywhere = read(shared_[client]).value();
    REQUIRE(everywhere >= least_[shared]);
    REQUIRE(everywhere <= most_[shared]);
    for (int task = 0; task < task_count; ++task) {
      const std::optional<int> own = read(own_[task]);
      if (!own) continue;
      REQUIRE_MESSAGE(read(shared_[task]) == everywhere,
                      "some parts have committed, and others not");
      REQUIRE(*own >= least_.at(task));
      REQUIRE(*own <= most_.at(task));
      survivors_.push_back(task);
    }
  }

  /// No lock is left behind, links are made anew, and a lost node can be replaced.
  void check_survivors_go_on() {
    for (int process = 1; process <= node_count; ++process) {
      if (std::ranges::count(survivors_, process) > 0) continue;
      nodes_[process - 1] = world_->start_process(process);
      context_.reconnect(tasks_[process]);
    }
    const GraphFunction reset = context_.trace("reset", [&] {
      for (const int task : survivors_) {
        shared_[task].assign(-1);
        own_[task].assign(-1);
      }
    });
    reset({});
    for (const int task : survivors_) REQUIRE(read(shared_[task]) == -1);
    REQUIRE((*relay_)({4})[0].item<int>() == -10);
  }

  World* world_;
  bool has_faults_;
  Coverage* coverage_;
  std::vector<std::shared_ptr<LocalNode>> nodes_;
  Context context_{Access::make<Environment>(world_->start_process(client)),
                   {.timeout = 15s, .lease = lease}};
  /// By process.
  std::vector<std::string> tasks_{std::string(local_task)};
  /// Each task has a counter that one function adds to on all tasks, and one of its own.
  std::vector<Variable> shared_;
  std::vector<Variable> own_;
  std::vector<Executor> executors_;
  std::optional<GraphFunction> count_everywhere_;
  std::optional<GraphFunction> count_on_one_;
  std::optional<GraphFunction> relay_;

  std::vector<std::stop_source> stops_;
  std::vector<StartedCall> calls_;
  bool is_in_scope_ = false;
  /// By counter: the bounds that the calls' outcomes put on its value.
  std::array<int, task_count + 1> least_{};
  std::array<int, task_count + 1> most_{};
  std::vector<int> survivors_;
  std::string failures_;
};

std::vector<std::size_t> simulate_cluster(unsigned seed, Coverage& coverage) {
  World world(seed, seed % 2 == 0);
  const std::size_t actors = world.system().registry().running();
  ClusterScenario(world, seed % 5 != 0, coverage).run();
  world.run();
  REQUIRE_MESSAGE(world.system().registry().running() == actors, "an actor was left behind");
  return world.history();
}

TEST_CASE("under any faults, every call ends, and a split function commits everywhere or nowhere") {
  Coverage met;
  const auto seeds = wanted_seeds(400);
  for (const unsigned seed : seeds) {
    INFO("replay it with TROUPE_SEEDS=1 TROUPE_FIRST_SEED=", seed);
    simulate_cluster(seed, met);
  }
  MESSAGE(
      fmt::format("{} commits, {} aborts, {} cancels, {} timeouts, {} lost nodes, {} expired "
                  "leases, {} killed steps",
                  met.commits, met.aborted_commits, met.cancels, met.timeouts, met.lost_nodes,
                  met.expired_leases, met.killed_steps));
  const int least = static_cast<int>(seeds.size() / 50);
  for (const int count : {met.commits, met.aborted_commits, met.cancels, met.timeouts,
                          met.lost_nodes, met.expired_leases, met.killed_steps}) {
    CHECK(count >= least);
  }
}

TEST_CASE("a seed replays a cluster's run exactly") {
  Coverage met;
  for (unsigned seed = 1; seed <= 8; ++seed) {
    CHECK(simulate_cluster(seed, met) == simulate_cluster(seed, met));
  }
}

TEST_CASE("a node ends the session and the calls of a client that has crashed or is cut off") {
  for (const unsigned seed : wanted_seeds(40)) {
    INFO("replay it with TROUPE_SEEDS=1 TROUPE_FIRST_SEED=", seed);
    World world(seed, seed % 2 == 0);
    const std::shared_ptr<LocalNode> node = world.start_process(1);
    Context context(Access::make<Environment>(world.start_process(client)),
                    {.mode = Executor::Mode::async});
    const std::string task = context.connect("host:1");
    const RendezvousKey never{host_of(local_task), 1, host_of(task), "never"};
    const TensorHandle waiting =
        context.execute("Recv", {}, never.attributes(), {.device = task})[0];
    world.run(world.pick(60));
    if (seed % 3 == 0) {
      world.network().partition(client, 1, 1min);
    } else {
      world.network().crash(client, seed % 3 == 1);
    }
    world.pass(5s);
    const NodeReport report = Observer(Access::make<Environment>(node)).report();
    CHECK(report.sessions == 0);
    CHECK(report.actors.size() == 2);
    CHECK_ERROR(waiting.get(), unavailable, "lost " + task);
  }
}

}  // namespace
}  // namespace troupe::test

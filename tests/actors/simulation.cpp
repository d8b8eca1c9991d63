#include "tests/actors/simulation.hpp"

#include <list>
#include <random>

#include "actors/actor.hpp"
#include "actors/collectives/collective_call.hpp"
#include "actors/spawn.hpp"
#include "devices/common/strided_copy.hpp"
#include "devices/cpu/cpu_device.hpp"
#include "messages/fail.hpp"
#include "runtime/partition.hpp"
//
#include <caf/actor_system_config.hpp>
#include <caf/scheduler/test_coordinator.hpp>

namespace troupe::test {
namespace {

Tensor copy_of(const Tensor& tensor) {
  return Tensor::build(tensor.dtype(), tensor.shape(), [&](void* memory) {
    copy_contiguous(tensor.dtype(), tensor.data(), memory, tensor.byte_size());
  });
}

}  // namespace
namespace {

struct TaskList final : Runner {
  void post(Task task) override { tasks.push_back(std::move(task)); }
  std::deque<Task> tasks;
};

/// Links in memory, which deliver only when they are told to.
class SimulatedTransport final : public Transport {
 public:
  struct End {
    Link::Events events;
    /// Nothing stands for the other end's closing.
    std::deque<std::optional<Packet>> inbox;

    void deliver() {
      std::optional<Packet> next = std::move(inbox.front());
      inbox.pop_front();
      if (next) return events.arrived(std::move(*next));
      std::exchange(events, {}).lost({Code::unavailable, "the connection was closed"});
    }
  };

  // The simulated nodes share one actor system.
  void serve(std::function<void(int)> /*take_socket*/) override {}
  void connect_actors(const Address& /*address*/, ActorEvents events) override {
    events.lost({Code::unimplemented, "there are no sockets"});
  }

  Port open_port(const Address& /*address*/, bool /*is_insecure*/,
                 std::function<void(int)> /*take_socket*/) override {
    fail(Code::unimplemented, "there are no sockets");
  }

  std::uint16_t port() const override { return 0; }
  LinkPtr accept(std::uint64_t token, Link::Events events) override {
    return open(token, 0, std::move(events));
  }
  LinkPtr connect(const Address& /*address*/, std::uint64_t token, Link::Events events) override {
    return open(token, 1, std::move(events));
  }

  std::vector<End*> deliverable(Deadline now) {
    std::erase_if(wires_, [](const Wire& wire) { return wire.closed_ends == 2; });
    std::vector<End*> ends;
    for (Wire& wire : wires_) {
      if (now >= wire.lost_at) wire.cut();
      if (now < wire.silent_until) continue;
      for (End& end : wire.ends) {
        if (end.events.arrived && !end.inbox.empty()) ends.push_back(&end);
      }
    }
    return ends;
  }

  void silence(std::size_t choice, Deadline now, std::chrono::seconds time) {
    constexpr std::chrono::seconds peer_timeout{4};
    if (wires_.empty()) return;
    Wire& wire = *std::next(wires_.begin(), static_cast<int>(choice % wires_.size()));
    wire.silent_until = now + std::min(time, peer_timeout);
    if (time > peer_timeout) wire.lost_at = wire.silent_until;
  }

  std::size_t writes() const { return writes_; }

 private:
  struct Wire {
    std::uint64_t token;
    std::array<End, 2> ends;
    int closed_ends = 0;
    Deadline silent_until;
    Deadline lost_at = Deadline::max();

    void cut() {
      lost_at = Deadline::max();
      for (End& end : ends) end.inbox = {std::nullopt};
    }
  };

  class Plug final : public Link {
   public:
    Plug(Wire& wire, int side, std::size_t& writes)
        : wire_(&wire),
          ours_(&wire.ends.at(side)),
          theirs_(&wire.ends.at(1 - side)),
          writes_(&writes) {}
    Plug(const Plug&) = delete;
    Plug& operator=(const Plug&) = delete;
    ~Plug() override {
      ours_->events = {};
      theirs_->inbox.emplace_back();
      ++wire_->closed_ends;
    }
    void send(Packet packet) override { send_all({&packet, 1}); }
    void send_all(std::span<Packet> packets) override {
      ++*writes_;
      for (Packet& packet : packets) {
        // What a real link delivers is its receiver's alone.
        for (Tensor& tensor : packet.tensors) tensor = copy_of(tensor);
        theirs_->inbox.emplace_back(std::move(packet));
      }
    }

   private:
    Wire* wire_;
    End* ours_;
    End* theirs_;
    std::size_t* writes_;
  };

  LinkPtr open(std::uint64_t token, int side, Link::Events events) {
    auto wire = std::ranges::find(wires_, token, &Wire::token);
    if (wire == wires_.end()) wire = wires_.insert(wire, {token});
    wire->ends.at(side).events = std::move(events);
    return std::make_shared<Plug>(*wire, side, writes_);
  }

  /// In order of creation, because tokens differ from run to run.
  std::list<Wire> wires_;
  std::size_t writes_ = 0;
};

ReplyPtr unheard() {
  return std::make_shared<Reply>([](const Outcome&) {});
}

struct SimulationConfig : caf::actor_system_config {
  SimulationConfig() { set("scheduler.policy", caf::atom("testing")); }
};

}  // namespace

struct Simulation::World {
  struct Node {
    ServicesPtr services;
    NodeActor actor;
    SessionActor session;
  };

  explicit World(unsigned seed) : random(seed) {}

  bool step() {
    const auto ends = transport.deliverable(scheduler.clock().now());
    auto& jobs = scheduler.jobs;
    auto& tasks = compute->tasks;
    const std::size_t choices = jobs.size() + tasks.size() + ends.size();
    if (choices == 0) return false;
    const std::size_t choice = history.emplace_back(random() % choices);
    if (choice < jobs.size()) {
      std::swap(jobs.front(), jobs[choice]);
      scheduler.run_once();
    } else if (choice < jobs.size() + tasks.size()) {
      std::swap(tasks.front(), tasks[choice - jobs.size()]);
      const Task task = std::move(tasks.front());
      tasks.pop_front();
      task();
    } else {
      ends[choice - jobs.size() - tasks.size()]->deliver();
    }
    return true;
  }

  std::mt19937 random;
  std::vector<std::size_t> history;
  SimulatedTransport transport;
  SimulationConfig config;
  caf::actor_system system{config};
  caf::scheduler::test_coordinator& scheduler =
      dynamic_cast<caf::scheduler::test_coordinator&>(system.scheduler());
  std::shared_ptr<TaskList> compute = std::make_shared<TaskList>();
  std::deque<Node> nodes;
  GroupActor group;
  CallId last_id = 0;
};

Simulation::Simulation(int nodes, unsigned seed, int hosts)
    : world_(std::make_unique<World>(seed)) {
  std::vector<MemberInvite> invites;
  for (int rank = 0; rank < nodes; ++rank) {
    World::Node& node = world_->nodes.emplace_back();
    node.services = std::make_shared<const Services>(Services{.devices = {make_cpu_device(1)},
                                                              .split = split_across_devices,
                                                              .compute = world_->compute,
                                                              .transport = &world_->transport,
                                                              .lends_threads = false});
    const auto [actor, devices] = spawn_node(world_->system, node.services);
    node.actor = actor;
    node.session = spawn_session(world_->system, node.services, devices);
    Courier(false).send(actor, Adopt{caf::actor_cast<caf::actor>(node.session), unheard()});
    invites.push_back(
        {{fmt::format("rank {}", rank), {fmt::format("host {}", rank % hosts)}}, node.session});
  }
  world_->group =
      spawn_group(world_->system, world_->nodes[0].services, group_key, invites, unheard());
  run();
}

Simulation::~Simulation() {
  end_actor(world_->group, {Code::cancelled, "the simulation is over"});
  for (int node = 0; node < std::ssize(world_->nodes); ++node) kill(node);
  run();
  world_->scheduler.clock().cancel_all();
}

Simulation::Result Simulation::call(int node, const Graph& graph, std::vector<Tensor> inputs,
                                    std::chrono::seconds timeout) {
  return call(node, bind(node, graph, {}), std::move(inputs), timeout, {});
}

std::shared_ptr<BoundFunction> Simulation::bind(
    int node, const Graph& graph,
    const std::map<std::string, VariableStoragePtr>& variables) const {
  return std::make_shared<BoundFunction>(
      std::make_shared<PlacedFunction>("f", graph, world_->nodes.at(node).services->placement({})),
      [&](const std::string& name) { return variables.at(name); });
}

Simulation::Result Simulation::call(int node, std::shared_ptr<BoundFunction> function,
                                    std::vector<Tensor> inputs, std::chrono::seconds timeout,
                                    std::stop_token stop) {
  auto result = std::make_shared<std::optional<Outcome>>();
  auto reply = std::make_shared<Reply>([result](Outcome outcome) { *result = std::move(outcome); });
  Courier(false).send(world_->nodes.at(node).session,
                      Start{{.id = ++world_->last_id,
                             .function = std::move(function),
                             .inputs = std::move(inputs),
                             .deadline = world_->scheduler.clock().now() + timeout,
                             .reply = std::move(reply),
                             .stop = std::move(stop)}});
  return result;
}

void Simulation::kill(int node) {
  end_actor(world_->nodes.at(node).actor, {Code::unavailable, "it was killed"});
}

Simulation::Result Simulation::enter(int node, Collective request, std::chrono::seconds timeout) {
  auto result = std::make_shared<std::optional<Outcome>>();
  request.group_key = group_key;
  const CollectiveCall entry{
      std::move(request), world_->scheduler.clock().now() + timeout,
      std::make_shared<Reply>([result](Outcome outcome) { *result = std::move(outcome); }),
      world_->compute};
  Courier(false).send(world_->nodes.at(node).session,
                      StartCollectives{std::make_shared<std::vector<CollectiveCall>>(1, entry)});
  return result;
}

void Simulation::silence_a_link(std::chrono::seconds time) {
  world_->transport.silence(world_->random(), world_->scheduler.clock().now(), time);
}

bool Simulation::run(std::size_t events) {
  while (events > 0 && world_->step()) --events;
  return events == 0;
}

void Simulation::stall(std::chrono::milliseconds time) {
  world_->scheduler.advance_time(time);
}

Runner& Simulation::runner() const {
  return *world_->compute;
}

std::size_t Simulation::writes() const {
  return world_->transport.writes();
}

void Simulation::pass(std::chrono::seconds time) {
  constexpr std::chrono::milliseconds tick{250};
  for (auto ticks = time / tick; ticks > 0; --ticks) {
    stall(tick);
    run();
  }
}

const std::vector<std::size_t>& Simulation::history() const {
  return world_->history;
}

}  // namespace troupe::test

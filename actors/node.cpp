#include <unistd.h>

#include "actors/rpc/cluster.hpp"
#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// The root of a process's actors. It owns the devices and the sessions.
class NodeState final : public ActorState<NodeActor> {
 public:
  static constexpr const char* name = "troupe.node";
  static constexpr std::size_t max_clients = 256;

  using ActorState::ActorState;

  Behavior behavior() {
    for (const DevicePtr& device : env().devices) {
      if (!device->is_host() || device == env().devices.front()) {
        adopt(env().device_actors.at(device.get()));
      }
    }
    return {
        [this](const OpenSession& request) { open_session(request); },
        [this](const OpenTrainer& request) { open_trainer(request); },
        [this](const Adopt& request) { adopt(request); },
        [this](const HostTrainer& request) {
          // A request without a host announces one, before any coordinator can connect.
          is_for_host_ = true;
          if (!request.host) return;
          if (hosted_)
            return request.started.set_status(
                {Code::already_exists, "the node has a worker already"});
          hosted_ = start_trainer(request.host);
          request.started.set_value(hosted_->trainer);
        },
        [this](CloseClientSessions) {
          env().drain_gate->drain();
          for (const ClientSession& client : clients_)
            end_actor(client.actor, DrainGate::refusal());
          for (const auto& [job, each] : trainers_) end_actor(each.session, DrainGate::refusal());
        },
        [this](const Inspect& request) { inspect_tree(request); },
    };
  }

 private:
  struct ClientSession {
    SessionConfig config;
    WorkerSessionActor actor;
  };

  struct TrainerSession {
    SessionActor session;
    TrainerActor trainer;
  };

  static std::string session_name(const SessionConfig& config) {
    return fmt::format("eager_{} {}", config.context, config.task);
  }

  void open_session(const OpenSession& request) {
    if (!request.client) return;
    const SessionConfig& config = request.config;
    if (const Status refusal = catch_status([&] { admit_session(config); }); !refusal.ok()) {
      return send(request.client, SessionRefused{refusal});
    }
    clients_.push_back({config, adopt(spawn_worker_session(shared_env(), request))});
    env().log("session_opened", session_name(config), "");
  }

  std::size_t sessions() const { return clients_.size() + trainers_.size(); }

  void require_room() const {
    if (!env().drain_gate->is_open()) throw Error(DrainGate::refusal());
    if (sessions() >= max_clients) {
      fail(Code::resource_exhausted, "it has {} sessions already", max_clients);
    }
  }

  void admit_session(const SessionConfig& config) {
    require_room();
    require(config.context != 0, "0 is not the id of a context");
    for (const ClientSession& other : clients_) {
      if (other.config.context != config.context || other.config.task != config.task) continue;
      require(other.config.generation < config.generation, "it has the session {} already",
              session_name(config));
      end_actor(other.actor, {Code::aborted, "its client has opened it again"});
    }
  }

  TrainerSession start_trainer(std::shared_ptr<TrainerHost> host) {
    const SessionActor session = adopt(
        spawn_session(shared_env(), std::make_shared<Cluster>(shared_env(), SessionConfig{})));
    return {session, add_child(session, spawn_trainer(shared_env(), session, std::move(host)))};
  }

  void open_trainer(const OpenTrainer& request) {
    if (!request.client) return;
    if (hosted_ && !request.identity.empty()) return send(hosted_->trainer, request);
    if (is_for_host_ && !request.identity.empty()) {
      return send(request.client, TrainerRefused{{Code::unavailable, "its worker is not running"}});
    }
    if (!trainers_.contains(request.job)) {
      if (const Status refusal = catch_status([&] { require_room(); }); !refusal.ok()) {
        return send(request.client, TrainerRefused{refusal});
      }
      trainers_[request.job] = start_trainer(nullptr);
    }
    send(trainers_.at(request.job).trainer, request);
  }

  void inspect_tree(const Inspect& request) {
    if (!request.inspector) return;
    const auto respond = [inspector = request.inspector](Status status, NodeReport report) {
      send_async(inspector, InspectResult{std::move(status), std::move(report)});
    };
    inspect_subtree({std::make_shared<ReportBuilder>(request.actor, request.message, respond)});
  }

  Summary summary() const override {
    return {
        fmt::format("pid {}, {}", getpid(), env().drain_gate->is_open() ? "running" : "draining")};
  }

  void add_to_report(const ReportBuilderPtr& builder) override {
    const NodeStats& stats = *env().stats;
    const Traffic traffic = env().transport ? env().transport->traffic() : Traffic();
    builder->edit([&](NodeReport& report) {
      report.exits = stats.exits(now());
      report.devices = failed_devices_;
      report.totals = {stats.steps, stats.failed_steps, stats.collectives, traffic.sent,
                       traffic.received};
      report.sessions = sessions();
      report.uptime = now() - started_;
      report.is_draining = !env().drain_gate->is_open();
    });
  }

  void on_exit(const Status& reason) override {
    // An orderly shutdown is Cancelled.
    if (reason.code != Code::cancelled) env().log("ended", "", reason.message);
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    for (const auto& [device, actor] : env().device_actors) {
      if (actor.address() != source) continue;
      // Sessions can go on without a GPU, and its steps hear of this themselves.
      if (device->is_host()) return quit(reason);
      failed_devices_.push_back({.name = short_name(*device), .failure = reason});
      return env().log("device_failed", device->full_name(), reason.message);
    }
    if (hosted_ && hosted_->session == source) hosted_.reset();
    std::erase_if(trainers_, [&](const auto& entry) { return entry.second.session == source; });
    const auto closed = std::ranges::find_if(
        clients_, [&](const ClientSession& each) { return each.actor.address() == source; });
    if (closed == clients_.end()) return;
    env().log("session_closed", session_name(closed->config), reason.message);
    clients_.erase(closed);
  }

  std::vector<ClientSession> clients_;
  /// The trainers that coordinators have started, by job, and the application's own.
  std::map<std::string, TrainerSession> trainers_;
  std::optional<TrainerSession> hosted_;
  /// It stays set, so that no plain trainer stands in for a worker that has ended.
  bool is_for_host_ = false;
  std::vector<NodeReport::Device> failed_devices_;
  TimePoint started_ = now();
};

}  // namespace

NodeActor spawn_node(const std::shared_ptr<WorkerEnv>& env) {
  const Device* host = env->devices.front().get();
  for (const DevicePtr& device : env->devices) {
    // All CPU devices are the same cores, and so share one budget.
    env->device_actors[device.get()] = device->is_host() && device.get() != host
                                           ? env->device_actors.at(host)
                                           : spawn_device(env, *device);
  }
  return spawn_actor<NodeState>(env);
}

}  // namespace troupe

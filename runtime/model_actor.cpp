#include "troupe/actors.hpp"
//
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <caf/typed_response_promise.hpp>
#include <map>

#include "actors/census.hpp"
#include "messages/fail.hpp"
#include "messages/protocols/survey.hpp"
#include "runtime/internals.hpp"
#include "runtime/local_devices.hpp"
#include "runtime/named_tensors.hpp"
#include "runtime/replica.hpp"

namespace troupe {

/// From the reply of a model actor's call.
struct ModelCallEnded {
  CallId call = 0;
  Outcome outcome;
};

}  // namespace troupe

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::ModelCallEnded)

namespace troupe {
namespace {

using ServerActor = ModelActor::extend<caf::reacts_to<ModelCallEnded>, caf::reacts_to<Probe>>;

/// Turns requests into calls, and their replies into results. It owns a model, which Troupe's own
/// threads must not, so its name keeps it off lent threads.
class ModelServer final : public ServerActor::base {
 public:
  ModelServer(caf::actor_config& config, const Model& model)
      : ServerActor::base(config), model_(model) {}

  const char* name() const override { return "troupe_model"; }

  behavior_type make_behavior() override {
    set_default_handler(caf::drop);
    set_error_handler([](caf::error&) {});
    set_down_handler([this](caf::down_msg& down) { cancel(down.source, {}); });
    return {
        [this](const CallRequest& request) { return start(request); },
        [this](const CancelRequest& request) { cancel(sender(), request.tag); },
        [this](ReportRequest) {
          return ModelReport{Internals::saved(*model_).signatures(), calls_.size()};
        },
        [this](const ModelCallEnded& ended) { finish(ended.call, ended.outcome); },
        [this](const Probe& probe) { answer(probe); },
    };
  }

  void on_exit() override {
    while (!calls_.empty()) {
      calls_.begin()->second.stop.request_stop();
      finish(calls_.begin()->first, {{Code::cancelled, "the model's actor has exited"}});
    }
    model_.reset();
  }

 private:
  struct Running {
    caf::typed_response_promise<CallResult> promise;
    caf::actor_addr requester;
    std::uint64_t tag = 0;
    const Signature* signature = nullptr;
    std::stop_source stop;
  };

  caf::actor_addr sender() { return caf::actor_cast<caf::actor_addr>(current_sender()); }

  caf::typed_response_promise<CallResult> start(const CallRequest& request) {
    Replica& replica = *Internals::replica(*model_);
    const caf::actor_addr requester = sender();
    const CallId id = replica.core().next_id();
    Running& running = calls_[id] = {make_response_promise<CallResult>(), requester, request.tag};
    auto promise = running.promise;
    if (requester && call_counts_[requester]++ == 0)
      monitor(caf::actor_cast<caf::strong_actor_ptr>(requester));
    const Status status = attempt([&] {
      running.signature = &Internals::saved(*model_).signature(request.signature);
      if (!running.signature->status.ok()) throw Error(running.signature->status);
      // A Scope on this scheduler thread would belong to some other actor.
      ContextCore& core = replica.core();
      Call call = core.new_call(core.defaults().with(
          {.timeout = request.timeout, .stop = running.stop.get_token()}, core));
      call.inputs = in_order(*running.signature, request.inputs);
      call.reply = std::make_shared<Reply>([id, self = ServerActor(this)](Outcome outcome) {
        caf::anon_send(self, ModelCallEnded{id, std::move(outcome)});
      });
      replica.start(request.signature, std::move(call));
    });
    if (!status.ok()) finish(id, {status});
    return promise;
  }

  void answer(const Probe& probe) {
    Census& census = *probe.census;
    if (census.target() != 0 && census.target() != id()) return;
    census.add({id(), probe.parent, "model_server", calls_.empty() ? "idle" : "calling",
                mailbox().size() + calls_.size()});
    if (census.message().kind == ActorMessage::Kind::kill) {
      quit(caf::exit_reason::user_shutdown);
    } else if (census.message().kind != ActorMessage::Kind::describe) {
      census.conclude({Code::invalid_argument, "a model_server does not take that message"});
    }
  }

  void cancel(const caf::actor_addr& requester, std::optional<std::uint64_t> tag) {
    for (auto& [id, running] : calls_) {
      if (running.requester == requester && tag.value_or(running.tag) == running.tag) {
        running.stop.request_stop();
      }
    }
  }

  void finish(CallId id, const Outcome& outcome) {
    const auto entry = calls_.extract(id);
    if (!entry) return;
    Running& running = entry.mapped();
    if (running.requester && --call_counts_[running.requester] == 0) {
      call_counts_.erase(running.requester);
      demonitor(running.requester);
    }
    CallResult result{.status = outcome.status, .tag = running.tag};
    if (outcome.status.ok()) result.outputs = by_name(*running.signature, outcome.answer.tensors);
    running.promise.deliver(std::move(result));
  }

  /// Dropped at the exit, because handles may keep the actor itself for longer.
  std::optional<Model> model_;
  /// Bounded by the calls that the session admits.
  std::map<CallId, Running> calls_;
  /// For each requester that it monitors.
  std::map<caf::actor_addr, int> call_counts_;
};

}  // namespace

Environment environment_in(caf::actor_system& system, const EnvironmentOptions& options) {
  Host::Options embedded = host_options(options);
  embedded.system = &system;
  return Internals::environment(std::make_shared<Host>(embedded));
}

ModelActor spawn_model_actor(const Model& model) {
  ContextCore& core = Internals::replica(model)->core();
  caf::actor_system* system = core.host().borrowed_system();
  if (system == nullptr) {
    fail(Code::failed_precondition, "the model's context is not in an application's actor system");
  }
  const ServerActor server = system->spawn<ModelServer>(model);
  core.session().adopt(caf::actor_cast<caf::actor>(server));
  return server;
}

}  // namespace troupe

#include "runtime/replica.hpp"

#include "devices/plan/execute/loaded_module.hpp"
#include "devices/plan/execute/run_inline.hpp"
#include "messages/fail.hpp"
#include "runtime/eager/slot.hpp"
#include "runtime/remote/cluster.hpp"
#include "runtime/remote/remote_replica.hpp"

namespace troupe {
namespace {

class LocalReplica final : public Replica {
 public:
  LocalReplica(std::shared_ptr<ContextCore> shared, const Module& module, const DeviceName& device)
      : Replica(std::move(shared)),
        placement_(core().host().services().placement(device)),
        module_(module, placement_) {}

  void start(const std::string& function, Call call) override {
    call.function = module_.function(function);
    if (!run_if_brief(call)) core().session().start(std::move(call));
  }

  void enqueue(const std::string& function, Call call, JobQueue& queue) override {
    call.function = module_.function(function);
    JobPtr job = call_job(std::move(call));
    queue.push_when_free(job);
  }

  SlotPtr variable(const std::string& name) override {
    return Slot::of_variable(module_.variable(name), placement_.target.get());
  }

  VariableValues variables(Deadline /*deadline*/) override { return module_.values(); }

 private:
  /// As for a brief eager op. A step's messages would take as long as a small model does. An
  /// accelerator's outputs have to be waited for, which takes a step.
  bool run_if_brief(Call& call) const {
    const bool needs_step = !call.runner || call.collector || call.function->has_side_effects() ||
                            call.stop.stop_requested() || call.deadline <= Deadline::clock::now() ||
                            !attempt([&] { core().defaults().queue->require_open(); }).ok();
    if (needs_step) return false;
    Outcome outcome;
    bool has_run = true;
    outcome.status = attempt([&] {
      std::optional<BoundCall> invocation = call.function->try_bind(call.inputs);
      has_run = invocation && is_inexpensive(*invocation) &&
                invocation->program->parts[0].plan->device->is_host();
      if (has_run) outcome.answer.tensors = run_inline(*invocation);
    });
    if (has_run) call.reply->deliver(std::move(outcome));
    return has_run;
  }

  Placement placement_;
  LoadedModule module_;
};

}  // namespace

std::shared_ptr<Replica> Replica::make(std::shared_ptr<ContextCore> core, const Module& module,
                                       const DeviceName& device, Deadline deadline) {
  if (const PeerPtr peer = core->cluster()->peer_of(device)) {
    return load_on_node(std::move(core), peer, module, device, deadline);
  }
  return std::make_shared<LocalReplica>(std::move(core), module, device);
}

}  // namespace troupe

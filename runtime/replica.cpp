#include "runtime/replica.hpp"

#include "devices/plan/loaded_module.hpp"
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
    core().session().start(std::move(call));
  }

  void enqueue(const std::string& function, Call call, JobQueue& queue) override {
    call.function = module_.function(function);
    JobPtr job = call_job(std::move(call));
    queue.push_when_free(job);
  }

  SlotPtr variable(const std::string& name) override {
    return Slot::of_variable(module_.cell(name), placement_.target.get());
  }

  VariableValues variables(Deadline /*deadline*/) override { return module_.values(); }

 private:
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

#include "runtime/replica.hpp"

#include "devices/plan/loaded_module.hpp"
#include "messages/fail.hpp"
#include "messages/wire_codec.hpp"
#include "runtime/eager/slot.hpp"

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
    const auto found = module_.cells().find(name);
    return Slot::of_variable(
        found != module_.cells().end() ? found->second : std::make_shared<Cell>(),
        placement_.target.get());
  }

  VariableValues variables(Deadline /*deadline*/) override { return module_.values(); }

 private:
  Placement placement_;
  LoadedModule module_;
};

class RemoteReplica final : public Replica {
 public:
  RemoteReplica(std::shared_ptr<ContextCore> shared, Peer& peer)
      : Replica(std::move(shared)), peer_(&peer) {}
  RemoteReplica(const RemoteReplica&) = delete;
  RemoteReplica& operator=(const RemoteReplica&) = delete;

  ~RemoteReplica() override {
    peer_->send({core().next_id(), Order::Kind::release, definition_.id}, {},
                {.deadline = Deadline::clock::now(),
                 .reply = std::make_shared<Reply>([](const Outcome&) {})});
  }

  /// Apart from the constructor, so that the node's place is released even if this throws.
  void define(const Module& module, const DeviceName& device, Deadline deadline) {
    definition_.name = to_string(device);
    core().ask(*peer_, definition_, encode_module(module), deadline);
  }

  void start(const std::string& function, Call call) override {
    send(Order::Kind::call, function, std::move(call));
  }

  void enqueue(const std::string& function, Call call, JobQueue& /*queue*/) override {
    send(Order::Kind::enqueue, function, std::move(call));
  }

  SlotPtr variable(const std::string& name) override {
    fail(Code::unimplemented, "variable '{}' is on another node", name);
  }

  VariableValues variables(Deadline deadline) override {
    Order order{.kind = Order::Kind::read_variables, .module = definition_.id};
    return decode_module(core().ask(*peer_, order, {}, deadline)).variables;
  }

 private:
  void send(Order::Kind kind, const std::string& function, Call call) {
    Order order{call.id, kind, definition_.id, function};
    Parcel parcel{.tensors = std::move(call.inputs)};
    peer_->send(std::move(order), std::move(parcel), std::move(call));
  }

  Peer* peer_;
  Order definition_{.kind = Order::Kind::define};
};

}  // namespace

std::shared_ptr<Replica> Replica::make(std::shared_ptr<ContextCore> core, const Module& module,
                                       const DeviceName& device, Deadline deadline) {
  Peer* peer = core->peer_of(device);
  if (peer == nullptr) return std::make_shared<LocalReplica>(std::move(core), module, device);
  auto remote = std::make_shared<RemoteReplica>(std::move(core), *peer);
  remote->define(module, device, deadline);
  return remote;
}

}  // namespace troupe

#include "devices/ops/communication/transfer.hpp"
#include "messages/fail.hpp"
#include "runtime/context_core.hpp"
#include "runtime/eager/execute.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/cluster.hpp"

namespace troupe {
namespace {

/// Runs the op now, whatever executor or trace the thread has.
Handles transfer(const Rendezvous& rendezvous, const char* op, const RendezvousKey& key,
                 const Handles& inputs, CallOptions options) {
  const auto& core = Internals::core(rendezvous);
  options.rendezvous = &rendezvous;
  Settings settings = Frame::current(*core, options);
  settings.device = "CPU:0";
  settings.queue = core->defaults().queue;
  settings.is_async = false;
  settings.trace = nullptr;
  return execute_op(core, settings, definition_of(op), inputs, key.attributes());
}

}  // namespace

RendezvousKey RendezvousKey::parse(std::string_view text) {
  const Attributes parts = transfer_attributes(text);
  return {parts.get<std::string>("send_device"),
          static_cast<std::uint64_t>(parts.get<std::int64_t>("send_device_incarnation")),
          parts.get<std::string>("recv_device"),
          parts.get<std::string>("tensor_name"),
          parts.get<std::int64_t>("frame"),
          parts.get<std::int64_t>("iteration")};
}

Attributes RendezvousKey::attributes() const {
  return {{"send_device", source},
          {"send_device_incarnation", static_cast<std::int64_t>(source_incarnation)},
          {"recv_device", destination},
          {"tensor_name", name},
          {"frame", frame},
          {"iteration", iteration}};
}

std::string to_string(const RendezvousKey& key) {
  return transfer_key(key.attributes());
}

Rendezvous::Rendezvous(const Context& context)
    : core_(Internals::core(context)), shared_(core_->cluster()->switchboard().open()) {}

void Rendezvous::send(const RendezvousKey& key, const Tensor& value,
                      const CallOptions& options) const {
  transfer(*this, "Send", key, {value}, options);
}

Tensor Rendezvous::receive(const RendezvousKey& key, const CallOptions& options) const {
  return transfer(*this, "Recv", key, {}, options)[0].get();
}

void Rendezvous::abort(const Status& reason) const {
  require(!reason.ok(), "a rendezvous cannot be aborted with OK");
  shared_->aborted->trip(reason);
  SessionHandle::abort(*shared_->owned, shared_->aborted->reason());
}

}  // namespace troupe

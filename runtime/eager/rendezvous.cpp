#include "actors/caf/send.hpp"
#include "devices/ops/communication/transfer.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"
#include "runtime/eager/execute.hpp"

namespace troupe {
namespace {

/// Runs the op now, whatever executor or trace the thread has.
Handles transfer(const Rendezvous& rendezvous, const char* op, const RendezvousKey& key,
                 const Handles& inputs, CallOptions options) {
  const auto& context = Access::context(rendezvous);
  options.rendezvous = &rendezvous;
  ResolvedOptions resolved = ScopeFrame::current(*context, options);
  resolved.device = "CPU:0";
  resolved.executor = context->defaults().executor;
  resolved.is_async = false;
  resolved.trace = nullptr;
  return execute_op(context, resolved, definition_of(op), inputs, key.attributes());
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
    : context_(Access::context(context)), shared_(open_rendezvous(context_->session())) {}

void Rendezvous::send(const RendezvousKey& key, const Tensor& value,
                      const CallOptions& options) const {
  transfer(*this, "Send", key, {value}, options);
}

Tensor Rendezvous::receive(const RendezvousKey& key, const CallOptions& options) const {
  return transfer(*this, "Recv", key, {}, options)[0].get();
}

void Rendezvous::abort(const Status& reason) const {
  require(!reason.ok(), "a rendezvous cannot be aborted with OK");
  send_inline(context_->session().context_actor, AbortRendezvous{shared_->id, reason});
}

}  // namespace troupe

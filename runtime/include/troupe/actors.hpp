// Troupe within an application's own actor system. Link CAF's core and I/O libraries too.
#pragma once

// CAF 0.17 uses these headers without including them.
#include <cstdint>
#include <limits>
#include <utility>
//
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/meta/load_callback.hpp>
#include <caf/sec.hpp>
#include <caf/typed_actor.hpp>

#include "troupe/troupe.hpp"

namespace troupe {

/// Prepares a configuration, so that contexts in its actor system can reach other processes, and
/// model actors can be published and called through caf::io. It loads CAF's middleman, announces
/// Troupe's message types, and gives the system a random node id.
TROUPE_API void configure(caf::actor_system_config& config);

/// An environment whose actors live in `system`, under its scheduler and clock. The requests below
/// run no kernel on a scheduler thread. Destroy it, its contexts and models before the system.
TROUPE_API Environment environment_in(caf::actor_system& system,
                                      const EnvironmentOptions& options = {});

/// A node whose actors live in `system`, which must have been `configure`d. Destroy it before the
/// system.
TROUPE_API Node node_in(caf::actor_system& system, const NodeOptions& options = {});

// Each request below gets exactly one result, whatever becomes of it, and is cancelled if its
// sender exits. Without a `timeout`, it has the context's. Its `tag` is the sender's own name for
// it, and comes back in the result.

/// Cancels the sender's requests that have this tag.
struct CancelRequest {
  std::uint64_t tag = 0;
};

/// Calls a signature.
struct CallRequest {
  std::string signature = "serving_default";
  NamedTensors inputs{};
  std::optional<Timeout> timeout{};
  std::uint64_t tag = 0;
};

struct CallResult {
  Status status;
  NamedTensors outputs;
  std::uint64_t tag = 0;
};

struct ReportRequest {};

struct ModelReport {
  std::vector<Signature> signatures;
  std::size_t running_calls = 0;
};

/// Runs an op or a function.
struct ExecuteRequest {
  /// An op, or a function of the context's library. It is ignored if `function` is set.
  std::string name{};
  /// Tensors convert to handles. The call starts once those that are pending are ready.
  Handles inputs{};
  Attributes attributes{};
  std::optional<GraphFunction> function{};
  std::string device{};
  /// If true, the outputs are brought to this host, so that reading them does not wait. Otherwise
  /// they stay on their devices.
  bool fetches_outputs = true;
  std::optional<Timeout> timeout{};
  std::uint64_t tag = 0;
};

struct ExecuteResult {
  Status status;
  Handles outputs;
  std::uint64_t tag = 0;
};

/// Leaves a value at a rendezvous. Sends with the same key take effect in the order of arrival.
struct SendRequest {
  RendezvousKey key;
  Tensor value;
  /// Without one, the context's is used.
  std::optional<Rendezvous> rendezvous{};
  std::optional<Timeout> timeout{};
  std::uint64_t tag = 0;
};

/// Takes the next value under a key. Receives with the same key are served in the order of arrival.
struct ReceiveRequest {
  RendezvousKey key;
  std::optional<Rendezvous> rendezvous{};
  std::optional<Timeout> timeout{};
  std::uint64_t tag = 0;
};

/// Enters a collective, as the GroupMember method of the same name does. Collectives are entered in
/// the order of arrival.
struct CollectiveRequest {
  enum class Kind { all_reduce, broadcast, all_gather, reduce_scatter, all_to_all, barrier };

  Kind kind = Kind::all_reduce;
  Tensor value{};
  Reduction reduction = Reduction::sum;
  /// For a broadcast.
  int root = 0;
  std::optional<Timeout> timeout{};
  std::uint64_t tag = 0;
};

/// The result of a send, a receive or a collective. A send and a barrier have no value.
struct TensorResult {
  Status status;
  Tensor value;
  std::uint64_t tag = 0;
};

namespace detail {

/// The messages of a model's actor, which may cross processes.
using PortableMessage =
    std::variant<CallRequest*, CallResult*, CancelRequest*, ReportRequest*, ModelReport*>;

template <class Message>
concept Portable = std::is_constructible_v<PortableMessage, Message*>;

/// CAF 0.17 alters NaNs and hangs on infinities, so Troupe turns its messages into bytes itself.
TROUPE_API std::string serialise(PortableMessage message);
/// Returns false if the bytes are malformed.
TROUPE_API bool deserialise(std::string_view bytes, PortableMessage message);

}  // namespace detail

template <class Inspector, detail::Portable Message>
typename Inspector::result_type inspect(Inspector& inspector, Message& message) {
  std::string bytes;
  if constexpr (Inspector::reads_state) {
    bytes = detail::serialise(&message);
    return inspector(bytes);
  } else {
    return inspector(bytes, caf::meta::load_callback([&]() -> caf::error {
                       if (detail::deserialise(bytes, &message)) return caf::none;
                       return caf::sec::invalid_argument;
                     }));
  }
}

}  // namespace troupe

// These messages hold handles, or go to actors that do, and so never leave their process.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::ExecuteRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::ExecuteResult)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::SendRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::ReceiveRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::CollectiveRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::TensorResult)

namespace troupe {

using ModelActor =
    caf::typed_actor<caf::replies_to<CallRequest>::with<CallResult>, caf::reacts_to<CancelRequest>,
                     caf::replies_to<ReportRequest>::with<ModelReport>>;

using ContextActor = caf::typed_actor<caf::replies_to<ExecuteRequest>::with<ExecuteResult>,
                                      caf::replies_to<SendRequest>::with<TensorResult>,
                                      caf::replies_to<ReceiveRequest>::with<TensorResult>,
                                      caf::reacts_to<CancelRequest>>;

using CollectiveActor = caf::typed_actor<caf::replies_to<CollectiveRequest>::with<TensorResult>,
                                         caf::reacts_to<CancelRequest>>;

// Each of these actors serves up to 1,024 requests side by side, and never waits. It ends with its
// context, or on an exit message, and then cancels its requests. The functions throw
// FailedPrecondition unless the context's environment is in an application's actor system.

TROUPE_API ModelActor spawn_model_actor(const Model& model);
TROUPE_API ContextActor spawn_context_actor(const Context& context);
/// Once `member` has been destroyed, the actor's requests fail.
TROUPE_API CollectiveActor spawn_collective_actor(const GroupMember& member);

}  // namespace troupe

#pragma once

// Troupe within an application's own actor system. Link CAF's core library too.

// CAF 0.17 uses these without including them.
#include <cstdint>
#include <limits>
//
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/typed_actor.hpp>

#include "troupe/troupe.hpp"

namespace troupe {

/// An environment whose actors live in `system`, under its scheduler and clock. No kernel runs on a
/// scheduler thread. Destroy it, its contexts and their models before the system.
TROUPE_API Environment environment_in(caf::actor_system& system,
                                      const EnvironmentOptions& options = {});

/// Calls a signature. If its sender exits, the call is cancelled.
struct CallRequest {
  std::string signature = "serving_default";
  NamedTensors inputs{};
  /// The context's, if it is left out.
  std::optional<Timeout> timeout{};
  /// The sender's own name for the call, which comes back in the result.
  std::uint64_t tag = 0;
};

/// The one answer to each CallRequest, whatever became of it.
struct CallResult {
  Status status;
  NamedTensors outputs;
  std::uint64_t tag = 0;
};

/// Cancels the sender's calls that have this tag.
struct CancelRequest {
  std::uint64_t tag = 0;
};

struct ReportRequest {};

struct ModelReport {
  std::vector<Signature> signatures;
  std::size_t running_calls = 0;
};

}  // namespace troupe

// These never leave their process.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::CallRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::CallResult)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::CancelRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::ReportRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::ModelReport)

namespace troupe {

using ModelActor =
    caf::typed_actor<caf::replies_to<CallRequest>::with<CallResult>, caf::reacts_to<CancelRequest>,
                     caf::replies_to<ReportRequest>::with<ModelReport>>;

/// An actor that runs up to 1,024 calls of `model` side by side, and never waits. It ends with the
/// model's context, or on an exit message, and then cancels its calls. Throws FailedPrecondition
/// unless the context's environment comes from `environment_in`.
TROUPE_API ModelActor spawn_model_actor(const Model& model);

}  // namespace troupe

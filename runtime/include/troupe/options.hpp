#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "troupe/policies.hpp"
#include "troupe/step_container.hpp"

namespace troupe {

class Context;
class Executor;
class Rendezvous;

/// How long a call may take. It then fails with DeadlineExceeded, after one more kernel at most.
using Timeout = std::chrono::duration<double>;
inline constexpr Timeout default_timeout = std::chrono::minutes(5);

/// How a call is made. A field that is left out comes from the thread's innermost Scope, or else
/// from the context.
struct CallOptions {
  /// A full or partial name, such as "GPU" or "CPU:1". A Model's device is fixed when it is loaded.
  std::string device{};
  /// It counts from the call, also while that waits in a queue.
  std::optional<Timeout> timeout{};
  /// Ends the call with Cancelled. Once it has fired, further calls are refused.
  std::stop_token stop{};
  std::optional<PlacementPolicy> placement{};
  std::optional<MirroringPolicy> mirroring{};
  const Executor* executor = nullptr;
  /// Where Send and Recv ops meet.
  const Rendezvous* rendezvous = nullptr;
  /// For kernels' objects that are to survive the call.
  std::shared_ptr<StepContainer> step_container{};
};

/// Sets options for this thread's calls on one context, operators too, for as long as it exists. It
/// must be destroyed on the same thread.
class TROUPE_API Scope {
 public:
  Scope(const Context& context, const CallOptions& options);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  std::unique_ptr<class ScopeFrame> frame_;
};

}  // namespace troupe

#pragma once

#include <memory>
#include <span>

#include "troupe/context.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

class ModelInstance;

/// The outputs of an enqueued call, which may not be there yet. Dropping it does not cancel.
class TROUPE_API Pending {
 public:
  bool is_ready() const;
  /// Waits for the call to end, and throws if it failed.
  NamedTensors get() const;
  /// Waits for the call to end, well or not. If `stop` fires first, it throws Cancelled, and the
  /// call goes on.
  void wait(const std::stop_token& stop = {}) const;
  /// Ends the call with Cancelled, unless it ends first. A call that fails changes no variable.
  void cancel() const;

  /// Waits until all `calls` have succeeded, or throws as soon as one has failed. They must belong
  /// to one context.
  static void wait_all(std::span<const Pending> calls);

 private:
  friend class Function;
  struct State;

  Pending(std::shared_ptr<ModelInstance> instance, std::shared_ptr<State> state)
      : instance_(std::move(instance)), state_(std::move(state)) {}

  std::shared_ptr<ModelInstance> instance_;
  std::shared_ptr<State> state_;
};

/// One signature of a model. Any number of threads may call it at once. Calls that write the same
/// variable run one at a time. Inputs are converted as by Tensor::converted.
class TROUPE_API Function {
 public:
  const Signature& signature() const { return *signature_; }

  /// Computes on the calling thread, without waiting for enqueued calls.
  NamedTensors operator()(const NamedTensors& inputs, const CallOptions& options = {}) const;

  /// Queues the call as an async executor would, whatever the mode of the thread's executor. On
  /// another node, it goes to the one executor that the context has there. This waits only while
  /// 256 such calls are pending.
  Pending enqueue(const NamedTensors& inputs, const CallOptions& options = {}) const;

 private:
  friend class Model;

  Function(std::shared_ptr<ModelInstance> instance, std::shared_ptr<const Signature> signature)
      : instance_(std::move(instance)), signature_(std::move(signature)) {}

  std::shared_ptr<ModelInstance> instance_;
  std::shared_ptr<const Signature> signature_;
};

}  // namespace troupe

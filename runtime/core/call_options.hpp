#pragma once

#include "actors/calls/executor_handle.hpp"
#include "troupe/options.hpp"

namespace troupe {

class ContextImpl;
class Trace;

/// Throws InvalidArgument unless `timeout` is positive.
TimePoint deadline_after(Timeout timeout);

/// CallOptions with nothing left out.
struct ResolvedOptions {
  /// These options, with the fields that `options` gives.
  ResolvedOptions with(const CallOptions& options, const ContextImpl& context) const;

  std::string device;
  Timeout timeout = default_timeout;
  std::stop_token stop;
  PlacementPolicy placement = PlacementPolicy::silent;
  MirroringPolicy mirroring = MirroringPolicy::none;
  ExecutorHandlePtr executor;
  bool is_async = false;
  std::shared_ptr<const SharedRendezvous> rendezvous;
  std::shared_ptr<StepContainer> container;
  /// While it is set, ops are recorded there instead of being run.
  Trace* trace = nullptr;
};

/// Options that hold on this thread for one context, for as long as it exists.
class ScopeFrame {
 public:
  ScopeFrame(std::shared_ptr<ContextImpl> context, ResolvedOptions options);
  ScopeFrame(const ScopeFrame&) = delete;
  ScopeFrame& operator=(const ScopeFrame&) = delete;
  ~ScopeFrame();

  /// The options of the innermost frame for `context`, or else its defaults.
  static const ResolvedOptions& current(const ContextImpl& context);
  /// The current options, with the fields that `options` gives.
  static ResolvedOptions current(const ContextImpl& context, const CallOptions& options) {
    return current(context).with(options, context);
  }
  /// The context of the innermost frame. Throws InvalidArgument if there is none.
  static const std::shared_ptr<ContextImpl>& innermost_context();

 private:
  static ScopeFrame*& innermost();

  std::shared_ptr<ContextImpl> context_;
  ResolvedOptions options_;
  ScopeFrame* outer_;
};

}  // namespace troupe

#pragma once

#include "actors/job_queue.hpp"
#include "troupe/options.hpp"

namespace troupe {

class ContextCore;
class Trace;

/// Long enough to mean "no limit", and short enough not to overflow the clock.
constexpr std::chrono::nanoseconds max_timeout = std::chrono::years(10);

/// Throws InvalidArgument unless `timeout` is positive.
Deadline deadline_after(Timeout timeout);

/// CallOptions with nothing left out.
struct Settings {
  /// These, with the fields that `options` gives.
  Settings with(const CallOptions& options, const ContextCore& core) const;

  std::string device;
  Timeout timeout = default_timeout;
  std::stop_token stop;
  PlacementPolicy placement = PlacementPolicy::silent;
  MirroringPolicy mirroring = MirroringPolicy::none;
  JobQueuePtr queue;
  bool is_async = false;
  std::shared_ptr<const SharedRendezvous> rendezvous;
  std::shared_ptr<StepContainer> container;
  /// While it is set, ops are recorded there instead of being run.
  Trace* trace = nullptr;
};

/// Settings that hold on this thread for one context, for as long as it exists.
class Frame {
 public:
  Frame(std::shared_ptr<ContextCore> core, Settings settings);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  /// Those of the innermost frame for `core`, or else its defaults.
  static const Settings& current(const ContextCore& core);
  /// Those, with the fields that `options` gives.
  static Settings current(const ContextCore& core, const CallOptions& options) {
    return current(core).with(options, core);
  }
  /// The context of the innermost frame. Throws InvalidArgument if there is none.
  static const std::shared_ptr<ContextCore>& innermost_context();

 private:
  static Frame*& innermost();

  std::shared_ptr<ContextCore> core_;
  Settings settings_;
  Frame* outer_;
};

}  // namespace troupe

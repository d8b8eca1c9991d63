#pragma once

#include <memory>

#include "troupe/options.hpp"

namespace troupe {

/// Decides when ops run. Choose one with CallOptions or a Scope. Copies are the same executor, and
/// the ops that it has taken go on after the last copy is dropped.
class TROUPE_API Executor {
 public:
  enum class Mode {
    /// An op runs on its caller's thread, and throws if it fails. Its failure affects no other.
    sync,
    /// An op returns pending handles, and starts when those before it have ended. A failure goes
    /// to the op's outputs and to the ops that read them. Until `sync` has reported it, later ops
    /// with side effects fail too. A caller waits only while 4,096 ops are queued, or for an input
    /// that is pending on another executor.
    async,
  };

  Executor(const Context& context, Mode mode);

  Mode mode() const;
  /// Waits for all ops so far, and throws the first failure since the last sync.
  void sync(const CallOptions& options = {}) const;
  /// Refuses further ops with FailedPrecondition, and then syncs.
  void shut_down(const CallOptions& options = {}) const;

 private:
  friend struct Access;
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace troupe

#pragma once

#include <list>
#include <vector>

#include "devices/core/variable_storage.hpp"
#include "messages/protocols/step.hpp"

namespace troupe {

/// Lets calls that write the same variable run one after the other, in the order of their arrival,
/// so that no update is lost. Calls that only read never wait.
class WriteLocks {
 public:
  /// Returns whether the call has its locks at once.
  bool acquire(CallId call, const std::shared_ptr<BoundFunction>& function);
  /// Returns the calls that have their locks now.
  std::vector<CallId> release(CallId call);

 private:
  struct Writer {
    Writer(CallId its_call, std::shared_ptr<BoundFunction> its_function);

    CallId call;
    std::shared_ptr<BoundFunction> function;
    /// Keeps inline writers away, which do not ask the session.
    VariableStorage::Claim claim;
    bool has_locks = false;
  };

  bool is_first_writer(const Writer& writer) const;

  std::list<Writer> writers_;
};

}  // namespace troupe

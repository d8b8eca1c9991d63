#pragma once

#include <list>
#include <memory>
#include <vector>

#include "messages/call.hpp"

namespace troupe {

/// Lets calls that write the same variable take turns, in the order of their arrival, so that no
/// update is lost. Calls that only read never wait.
class Turns {
 public:
  /// Whether the call may go ahead at once.
  bool arrive(CallId call, const std::shared_ptr<BoundFunction>& function);
  /// Returns the calls that may go ahead now.
  std::vector<CallId> leave(CallId call);

 private:
  struct Writer {
    CallId call;
    std::shared_ptr<BoundFunction> function;
    bool has_turn = false;
  };

  bool is_unopposed(const Writer& writer) const;

  std::list<Writer> writers_;
};

}  // namespace troupe

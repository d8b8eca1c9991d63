#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "messages/call.hpp"

namespace troupe {

/// Counts the orders that a node has taken from its clients, so that it can drain.
class Admission : public std::enable_shared_from_this<Admission> {
 public:
  static Status refusal() { return {Code::unavailable, "it is shutting down"}; }

  /// The order counts for as long as the result exists. Throws once the node is draining,
  /// unless `while_draining` is set.
  std::shared_ptr<void> admit(bool while_draining = false);
  bool is_open() const;
  /// Refuses further orders, and waits for the rest. False if the deadline comes first.
  bool drain(Deadline deadline);

 private:
  mutable std::mutex mutex_;
  std::condition_variable order_ended_;
  int orders_ = 0;
  bool is_open_ = true;
};

}  // namespace troupe

#pragma once

#include "messages/call.hpp"
#include "troupe_orders.pb.h"

namespace troupe {

/// An order on its way to a node.
struct Errand {
  /// The answer is empty unless the status is OK. It is called once, on any thread, and must not
  /// wait. If it throws, it is called again with that failure.
  using Receiver = std::function<void(const Status&, const schema::Answer&, std::vector<Tensor>)>;

  /// Its id may be left out, and its timeout and count of tensors are filled in.
  schema::Order order;
  /// In host memory.
  std::vector<Tensor> tensors;
  Deadline deadline;
  std::stop_token stop;
  /// Without one, nothing is waited for.
  Receiver answered;
  /// For an order that awaits a commit.
  Task prepared;
};

}  // namespace troupe

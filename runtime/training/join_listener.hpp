#pragma once

#include <functional>
#include <string>
#include <thread>

namespace troupe {

class Transport;

/// Accepts the requests of `offer_node` to join a job. A request is a link under a fixed token,
/// with one packet each way: the node's address, and then the reason for a refusal, or nothing.
class JoinListener {
 public:
  /// `take` is called on the listener's own thread, and throws to refuse. `transport` must outlive
  /// this.
  JoinListener(Transport& transport, std::function<void(const std::string& node)> take);

 private:
  std::jthread thread_;
};

}  // namespace troupe

#pragma once

#include <functional>
#include <string>
#include <thread>

namespace troupe {

class Transport;

/// Where `offer_node` reaches a job. An offer is a link under a fixed token, with one packet each
/// way: the node's address, and then the reason for a refusal, or nothing.
class JoinListener {
 public:
  /// `take` is called on the door's own thread, and throws to refuse. `links` must outlive this.
  JoinListener(Transport& transport, std::function<void(const std::string& node)> take);

 private:
  std::jthread thread_;
};

}  // namespace troupe

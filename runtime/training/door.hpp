#pragma once

#include <functional>
#include <string>
#include <thread>

namespace troupe {

class Links;

/// Where `offer_node` reaches a job. An offer is a link under a fixed token, with one parcel each
/// way: the node's address, and then the reason for a refusal, or nothing.
class Door {
 public:
  /// `take` is called on the door's own thread, and throws to refuse. `links` must outlive this.
  Door(Links& links, std::function<void(const std::string& node)> take);

 private:
  std::jthread thread_;
};

}  // namespace troupe

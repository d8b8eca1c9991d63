#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "messages/tripwire.hpp"

namespace troupe {

struct OwnedRendezvous;
class Twins;

/// Sees each transfer first, with its value if it is a send. Returns true if it has passed that on
/// to another process. Throws for a key that is not this process's business.
using Router = std::function<bool(const std::string& key, const std::optional<Tensor>& value)>;

/// A rendezvous that outlives single calls. Those with the same channel in the processes of one
/// cluster act as one.
struct SharedRendezvous {
  std::shared_ptr<const OwnedRendezvous> owned;
  std::uint64_t channel = 0;
  std::shared_ptr<const Router> router;
  Tripwire::Ptr aborted = std::make_shared<Tripwire>();
  /// In a client: what stands for it on nodes.
  std::shared_ptr<Twins> twins;
};

}  // namespace troupe

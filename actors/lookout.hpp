#pragma once

#include <memory>
#include <optional>

#include "actors/host.hpp"
#include "troupe/node_report.hpp"

namespace troupe {

/// Surveys this process's node, and others. It needs no session, link or compute thread on them,
/// and so is answered however busy they are. Any thread may use it. It must not outlive its host.
class Lookout {
 public:
  explicit Lookout(const Host& host);
  Lookout(const Lookout&) = delete;
  Lookout& operator=(const Lookout&) = delete;
  ~Lookout();

  /// Of the node at `address`, or else this one. The next two are as in Survey.
  NodeReport survey(const std::optional<Address>& address, std::uint64_t actor,
                    const ActorMessage& message, Deadline deadline) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace troupe

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "troupe/run_metadata.hpp"
#include "troupe/tensor.hpp"

namespace troupe {

/// A step that has been applied.
struct TrainingStep {
  /// One member's part in it.
  struct Share {
    /// 0 if the batch has fewer rows than there are members.
    std::int64_t rows = 0;
    /// Empty if the member's response was lost.
    std::map<std::string, Tensor> outputs;
  };

  /// Counted from 1.
  std::int64_t number = 0;
  /// By rank. There are none if all who took the step were lost with an earlier coordinator.
  std::vector<Share> shares;
  /// What the members have recorded, if it is collected.
  RunMetadata metadata;
};

struct TrainingEvent {
  /// "lost" for a node that is left out, "waiting" while there are too few members, and "formed"
  /// when they go on.
  std::string name;
  /// The steps applied so far.
  std::int64_t step = 0;
  /// Addresses: the one that is lost, or else the members' by rank.
  std::vector<std::string> nodes;
  std::string reason;
};

/// What all processes of a job must agree on, as in {"--batch", "128"}.
using JobIdentity = std::map<std::string, std::string>;

}  // namespace troupe

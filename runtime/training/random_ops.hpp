#pragma once

#include "runtime/training/dependences.hpp"

namespace troupe {

/// Rewrites the random ops of a step, so that the members together draw one process's numbers.
///
/// A draw whose shape follows the rows becomes the member's part of the draw for the whole batch.
/// A stateful op keeps its position in a variable, which commits and is recovered with the rest.
class RandomOpRewriter {
 public:
  /// `seed` is for the stateful ops that have none of their own.
  explicit RandomOpRewriter(std::uint64_t seed) : seed_(seed) {}

  Graph rewrite(const Graph& graph, const Dependences& dependences);
  /// How many stateful ops there are.
  std::size_t streams() const { return streams_; }

 private:
  class OpBuilder;

  std::uint64_t seed_;
  std::size_t streams_ = 0;
};

/// The variable that holds a stateful op's position, as an int64 scalar.
inline std::string stream_variable(std::size_t stream) {
  return "__troupe_stream_" + std::to_string(stream);
}

}  // namespace troupe

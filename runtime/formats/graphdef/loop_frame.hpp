#pragma once

#include "runtime/formats/graphdef/guarded_graph.hpp"

namespace troupe {

/// Builds a While from one of TensorFlow 1's loops. The While's body is the whole frame, including
/// the condition. Its own condition only reads whether the last iteration reached the
/// NextIterations.
class LoopFrame {
 public:
  GuardedGraph& body() { return body_; }

  /// Imports an Enter. The value is loop-invariant unless `repeat` is called for it.
  Value enter(const std::string& name, GuardedValue outside);
  /// Makes `next` the value of what has entered, in the following iteration.
  void repeat(Value entered, GuardedValue next);
  /// False in the first iteration.
  Value is_repeating(const GuardedGraph& outer);

  /// Adds the While to `outer`, and returns what becomes of `exits` there.
  std::vector<GuardedValue> close(const std::string& name, std::span<const GuardedValue> exits,
                                  GuardedGraph& outer) &&;

 private:
  /// Adds a loop value, and returns its position.
  int carry(GuardedValue initial, Value next);

  GuardedGraph body_;
  /// Each loop value's initial value, and its value in the next iteration.
  std::vector<GuardedValue> initial_;
  std::vector<Value> next_;
  std::optional<Guard> continues_;
  std::optional<Value> is_repeating_;
};

}  // namespace troupe

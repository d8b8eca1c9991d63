#pragma once

#include "runtime/formats/graphdef/guarded_graph.hpp"

namespace troupe {

/// One of TensorFlow 1's loops, on its way to becoming a While. The While's step is the whole
/// frame, condition and all, and its test only reads whether the last step reached the
/// NextIterations.
class LoopFrame {
 public:
  GuardedGraph& body() { return body_; }

  /// Takes a tensor in. It stays the same until `repeat` says otherwise.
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
  /// By loop value.
  std::vector<GuardedValue> initial_;
  std::vector<Value> next_;
  std::optional<Guard> continues_;
  std::optional<Value> is_repeating_;
};

}  // namespace troupe

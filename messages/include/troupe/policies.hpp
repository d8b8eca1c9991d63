#pragma once

namespace troupe {

/// What an op does with an input that is on another device. The numbers are TensorFlow's.
enum class PlacementPolicy {
  /// Fails with InvalidArgument.
  explicit_only = 0,
  /// Copies the input, and logs a warning.
  warn = 1,
  silent = 2,
  /// Copies an int32 tensor, and refuses any other.
  silent_for_int32 = 3,
};

/// Whether a copy on another node is kept for reuse. Copies within a process never are.
enum class MirroringPolicy { none = 0, all = 1 };

}  // namespace troupe

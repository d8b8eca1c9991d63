#pragma once

#include <cstdint>
#include <string_view>

namespace troupe {

/// TensorFlow's numbers for its generators. Its CPU kernels have only Philox.
enum class RandomAlgorithm : std::int32_t { philox = 1, three_fry = 2, automatic = 3 };

/// Where a random op's numbers come from.
enum class RandomOrigin : std::uint8_t {
  /// Its node's RandomStream.
  stream,
  /// An input of two integers.
  seed,
  /// Three inputs: a key, a counter and the algorithm.
  key,
};

struct RandomInputs {
  RandomOrigin origin;
  /// The first of the inputs that belong to the origin, and the first after them.
  int first;
  int end;

  static RandomInputs of(std::string_view op);
};

}  // namespace troupe

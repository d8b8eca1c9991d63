#pragma once

#include "devices/core/device.hpp"

namespace troupe {

/// What specialising makes of one node whose inputs have types.
struct Verdict {
  enum class Kind : std::uint8_t {
    /// Its outputs' shapes depend on data.
    untyped,
    /// It stays, with `types`.
    kept,
    /// It becomes the constants `values`.
    folded,
    /// It becomes a view of its first input, with `types`.
    reshaped,
    /// It gives its `input` as it is.
    forwarded,
  };

  Kind kind = Kind::untyped;
  Types types;
  std::vector<Tensor> values;
  int input = 0;
};

/// Throws what the op's shape rule throws. It is not for nodes with bodies.
Verdict judge(Operation operation, Device& host);

}  // namespace troupe

#pragma once

#include "devices/core/device.hpp"

namespace troupe {

/// The result of specialising one node whose inputs have types.
struct NodeSpecialisation {
  enum class Kind : std::uint8_t {
    /// The node's output shapes depend on data.
    untyped,
    /// The node stays, with `types`.
    kept,
    /// The node is replaced by the constants `values`.
    folded,
    /// The node is replaced by a reshape of its first input, with `types`.
    reshaped,
    /// The node is replaced by its input number `input`.
    forwarded,
  };

  Kind kind = Kind::untyped;
  Types types;
  std::vector<Tensor> values;
  int input = 0;
};

/// Throws what the op's shape rule throws. Not for control flow nodes.
NodeSpecialisation specialise_node(Operation operation, Device& host);

}  // namespace troupe

#pragma once

#include "devices/ops/control/sequence.hpp"
#include "devices/ops/control/variant.hpp"

namespace troupe {

struct TensorList {
  DType dtype = DType::invalid;
  PartialShape element_shape;
  Sequence elements;
  /// The size beyond which a push fails, or -1.
  std::int64_t capacity = -1;
  /// The deepest nesting of variants among all the elements that the list has held.
  int element_nesting = 0;

  /// Throws InvalidArgument unless `element` has the list's dtype and shape.
  void set(std::int64_t index, Tensor element);
  Tensor to_variant() && {
    const int nesting = element_nesting + 1;
    return make_variant(std::move(*this), nesting);
  }
};

/// Some tensors, or none.
using OptionalTensors = std::optional<std::vector<Tensor>>;

}  // namespace troupe

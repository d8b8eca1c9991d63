#pragma once

#include <string_view>

#include "troupe/attributes.hpp"
#include "troupe/tensor_handle.hpp"

// The common ops, with TensorFlow's meaning. Context::execute has the rest. Each runs in the
// context of its operands, or else in that of the thread's innermost Scope, and takes a device
// last.
namespace troupe {

// Elementwise, with broadcasting

TROUPE_API TensorHandle add(const TensorHandle& a, const TensorHandle& b,
                            std::string_view device = {});
TROUPE_API TensorHandle subtract(const TensorHandle& a, const TensorHandle& b,
                                 std::string_view device = {});
TROUPE_API TensorHandle multiply(const TensorHandle& a, const TensorHandle& b,
                                 std::string_view device = {});
/// For floats.
TROUPE_API TensorHandle divide(const TensorHandle& a, const TensorHandle& b,
                               std::string_view device = {});
TROUPE_API TensorHandle floor_divide(const TensorHandle& a, const TensorHandle& b,
                                     std::string_view device = {});
/// With the sign of `b`.
TROUPE_API TensorHandle remainder(const TensorHandle& a, const TensorHandle& b,
                                  std::string_view device = {});
TROUPE_API TensorHandle power(const TensorHandle& a, const TensorHandle& b,
                              std::string_view device = {});
TROUPE_API TensorHandle maximum(const TensorHandle& a, const TensorHandle& b,
                                std::string_view device = {});
TROUPE_API TensorHandle minimum(const TensorHandle& a, const TensorHandle& b,
                                std::string_view device = {});

TROUPE_API TensorHandle negative(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle abs(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle square(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle sqrt(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle exp(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle log(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle tanh(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle sigmoid(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle relu(const TensorHandle& x, std::string_view device = {});

TROUPE_API TensorHandle equal(const TensorHandle& a, const TensorHandle& b,
                              std::string_view device = {});
TROUPE_API TensorHandle not_equal(const TensorHandle& a, const TensorHandle& b,
                                  std::string_view device = {});
TROUPE_API TensorHandle less(const TensorHandle& a, const TensorHandle& b,
                             std::string_view device = {});
TROUPE_API TensorHandle less_equal(const TensorHandle& a, const TensorHandle& b,
                                   std::string_view device = {});
TROUPE_API TensorHandle greater(const TensorHandle& a, const TensorHandle& b,
                                std::string_view device = {});
TROUPE_API TensorHandle greater_equal(const TensorHandle& a, const TensorHandle& b,
                                      std::string_view device = {});
TROUPE_API TensorHandle logical_and(const TensorHandle& a, const TensorHandle& b,
                                    std::string_view device = {});
TROUPE_API TensorHandle logical_or(const TensorHandle& a, const TensorHandle& b,
                                   std::string_view device = {});
TROUPE_API TensorHandle logical_not(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle where(const TensorHandle& condition, const TensorHandle& if_true,
                              const TensorHandle& if_false, std::string_view device = {});
TROUPE_API TensorHandle cast(const TensorHandle& x, DType dtype, std::string_view device = {});

inline TensorHandle operator+(const TensorHandle& a, const TensorHandle& b) {
  return add(a, b);
}
inline TensorHandle operator-(const TensorHandle& a, const TensorHandle& b) {
  return subtract(a, b);
}
inline TensorHandle operator*(const TensorHandle& a, const TensorHandle& b) {
  return multiply(a, b);
}
inline TensorHandle operator/(const TensorHandle& a, const TensorHandle& b) {
  return divide(a, b);
}
inline TensorHandle operator%(const TensorHandle& a, const TensorHandle& b) {
  return remainder(a, b);
}
inline TensorHandle operator-(const TensorHandle& x) {
  return negative(x);
}
inline TensorHandle operator<(const TensorHandle& a, const TensorHandle& b) {
  return less(a, b);
}
inline TensorHandle operator<=(const TensorHandle& a, const TensorHandle& b) {
  return less_equal(a, b);
}
inline TensorHandle operator>(const TensorHandle& a, const TensorHandle& b) {
  return greater(a, b);
}
inline TensorHandle operator>=(const TensorHandle& a, const TensorHandle& b) {
  return greater_equal(a, b);
}

// Products and reductions

TROUPE_API TensorHandle matmul(const TensorHandle& a, const TensorHandle& b,
                               std::string_view device = {});
/// Along the last axis.
TROUPE_API TensorHandle softmax(const TensorHandle& logits, std::string_view device = {});
/// Without `axes`, `sum`, `mean`, `max` and `min` reduce all elements to a scalar.
TROUPE_API TensorHandle sum(const TensorHandle& x, const Ints& axes = {}, bool keep_dims = false,
                            std::string_view device = {});
TROUPE_API TensorHandle mean(const TensorHandle& x, const Ints& axes = {}, bool keep_dims = false,
                             std::string_view device = {});
TROUPE_API TensorHandle max(const TensorHandle& x, const Ints& axes = {}, bool keep_dims = false,
                            std::string_view device = {});
TROUPE_API TensorHandle min(const TensorHandle& x, const Ints& axes = {}, bool keep_dims = false,
                            std::string_view device = {});
/// As int64.
TROUPE_API TensorHandle argmax(const TensorHandle& x, int axis, std::string_view device = {});

// Shapes and parts

/// As an int32 vector. Unlike TensorHandle::shape, it does not wait, and works in a trace.
TROUPE_API TensorHandle shape_of(const TensorHandle& x, std::string_view device = {});
/// One size may be -1.
TROUPE_API TensorHandle reshape(const TensorHandle& x, const Ints& shape,
                                std::string_view device = {});
TROUPE_API TensorHandle broadcast_to(const TensorHandle& x, const Ints& shape,
                                     std::string_view device = {});
TROUPE_API TensorHandle transpose(const TensorHandle& x, const Ints& order = {1, 0},
                                  std::string_view device = {});
TROUPE_API TensorHandle concatenate(const Handles& parts, int axis = 0,
                                    std::string_view device = {});
TROUPE_API TensorHandle stack(const Handles& parts, int axis = 0, std::string_view device = {});
/// A size of -1 reaches to the end.
TROUPE_API TensorHandle slice(const TensorHandle& x, const Ints& begin, const Ints& size,
                              std::string_view device = {});
TROUPE_API TensorHandle gather(const TensorHandle& x, const TensorHandle& indices, int axis = 0,
                               std::string_view device = {});
TROUPE_API TensorHandle zeros_like(const TensorHandle& x, std::string_view device = {});
TROUPE_API TensorHandle ones_like(const TensorHandle& x, std::string_view device = {});

}  // namespace troupe

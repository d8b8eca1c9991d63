#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>

#include "messages/core/buffer.hpp"
#include "tensorflow/c/tf_tensor.h"

/// It can have a dtype or a rank that no troupe::Tensor can, which only an op then refuses.
struct TF_Tensor {
  TF_DataType dtype;
  boost::container::small_vector<std::int64_t, 4> dims;
  std::shared_ptr<troupe::Buffer> buffer;
  /// The elements, which lie within `buffer`.
  std::span<std::byte> bytes;
};

namespace troupe::c_api {

using TensorPtr = std::unique_ptr<TF_Tensor>;

inline DType from_c(TF_DataType dtype) {
  return static_cast<DType>(dtype);
}
inline TF_DataType to_c(DType dtype) {
  return static_cast<TF_DataType>(dtype);
}

/// Shares the memory of numbers, and copies strings. Throws InvalidArgument for null.
Tensor from_c(const TF_Tensor* tensor);
/// Likewise, for a tensor in host memory.
TensorPtr to_c(const Tensor& tensor);

}  // namespace troupe::c_api

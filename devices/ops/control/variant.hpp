#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "messages/core/buffer.hpp"
#include "messages/support/fail.hpp"

// A variant is a scalar tensor whose buffer is an object, such as a list. It has no bytes, so no
// kernel can make or copy one: only rules that compute values do, on the host.
namespace troupe {

class VariantBuffer : public Buffer {
 public:
  /// Variants may hold each other, and are destroyed by recursion.
  static constexpr int max_nesting = 32;

  explicit VariantBuffer(int nesting) : Buffer(nullptr), nesting_(nesting) {
    require_nesting(nesting);
  }

  static void require_nesting(int nesting) {
    if (nesting > max_nesting) {
      fail(Code::resource_exhausted, "lists are nested more than {} deep", max_nesting);
    }
  }

  /// 0 for a plain tensor, and 1 for a variant of plain tensors.
  static int nesting_of(const Tensor& tensor) {
    const VariantBuffer* buffer = of(tensor);
    return buffer != nullptr ? buffer->nesting_ : 0;
  }

  /// Null for a plain tensor.
  static const VariantBuffer* of(const Tensor& tensor) {
    if (tensor.dtype() != DType::variant) return nullptr;
    return dynamic_cast<const VariantBuffer*>(&Buffer::of(tensor));
  }

 private:
  int nesting_;
};

template <class T>
struct VariantOf final : VariantBuffer {
  VariantOf(T held, int nesting) : VariantBuffer(nesting), object(std::move(held)) {}

  T object;
};

template <class T>
Tensor make_variant(T object, int nesting = 1) {
  return Buffer::view(std::make_shared<VariantOf<T>>(std::move(object), nesting),
                      {DType::variant, {}});
}

/// Null unless `tensor` holds a `T`.
template <class T>
const T* find_variant(const Tensor& tensor) {
  const auto* buffer = dynamic_cast<const VariantOf<T>*>(VariantBuffer::of(tensor));
  return buffer != nullptr ? &buffer->object : nullptr;
}

/// Throws InvalidArgument, saying that `tensor` is not `what`, unless it holds a `T`.
template <class T>
const T& variant_as(const Tensor& tensor, std::string_view what) {
  const T* object = find_variant<T>(tensor);
  if (object == nullptr) {
    fail(Code::invalid_argument, "expected {}, got {}", what, to_string(type_of(tensor)));
  }
  return *object;
}

}  // namespace troupe

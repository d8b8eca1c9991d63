#pragma once

#include <memory>

#include "troupe/tensor.hpp"

namespace troupe {

/// Tensors by index, some of which may be unset. It is a tree of fixed height whose nodes never
/// change, so that a copy and a change both take constant time, and copies share what they can.
class Sequence {
 public:
  static constexpr std::int64_t max_size = std::int64_t{1} << 24;

  /// Throws InvalidArgument or ResourceExhausted unless a sequence may have this size.
  static void require_size(std::int64_t size);

  Sequence() = default;
  /// The rows of `tensor`, which is not a scalar.
  explicit Sequence(const Tensor& tensor);

  std::int64_t size() const { return size_; }
  /// Of DType::invalid if it is unset. Like `set`, it throws for an index out of range.
  Tensor at(std::int64_t index) const;
  void set(std::int64_t index, Tensor element);
  /// New elements are unset.
  void resize(std::int64_t size);

 private:
  void require_index(std::int64_t index) const;

  std::int64_t size_ = 0;
  std::shared_ptr<const void> root_;
  /// Its rows stand where the tree has nothing.
  Tensor rows_;
};

inline bool is_set(const Tensor& element) {
  return element.dtype() != DType::invalid;
}

}  // namespace troupe

#pragma once

#include <memory>

#include "troupe/tensor.hpp"

namespace troupe {

/// A persistent vector of tensors, some of which may be unset. It is a tree of fixed height whose
/// nodes never change, so that a copy and a change both take constant time, and copies share what
/// they can.
class Sequence {
 public:
  static constexpr std::int64_t max_size = std::int64_t{1} << 24;

  /// Throws InvalidArgument or ResourceExhausted unless a sequence may have this size.
  static void require_size(std::int64_t size);

  Sequence() = default;
  /// Holds the rows of `tensor`, which must not be a scalar.
  explicit Sequence(const Tensor& tensor);

  std::int64_t size() const { return size_; }
  /// An unset element has DType::invalid. Like `set`, it throws for an index out of range.
  Tensor at(std::int64_t index) const;
  void set(std::int64_t index, Tensor element);
  /// New elements are unset.
  void resize(std::int64_t size);

 private:
  void require_index(std::int64_t index) const;

  std::int64_t size_ = 0;
  std::shared_ptr<const void> root_;
  /// This tensor's rows are the elements for which the tree has no entry.
  Tensor rows_;
};

inline bool is_set(const Tensor& element) {
  return element.dtype() != DType::invalid;
}

}  // namespace troupe

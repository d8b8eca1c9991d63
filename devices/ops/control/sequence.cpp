#include "devices/ops/control/sequence.hpp"

#include <array>

#include "devices/ops/control/list_elements.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr int bits_per_level = 4;
constexpr int height = 6;
static_assert(Sequence::max_size == std::int64_t{1} << (bits_per_level * height));

/// Points to a Tensor at level 0, and to a TreeNode above. It is null where nothing is set.
using TreePointer = std::shared_ptr<const void>;
using TreeNode = std::array<TreePointer, std::size_t{1} << bits_per_level>;

std::size_t child_index(std::int64_t index, int level) {
  return (index >> (bits_per_level * (level - 1))) % std::tuple_size_v<TreeNode>;
}

/// Copies the path to `index`, and ends it in `leaf`. If `truncates`, later elements are dropped.
TreePointer with_leaf(const TreePointer& pointer, int level, std::int64_t index, TreePointer leaf,
                      bool truncates) {
  if (level == 0 || (!pointer && !leaf)) return leaf;
  auto node = pointer ? std::make_shared<TreeNode>(*static_cast<const TreeNode*>(pointer.get()))
                      : std::make_shared<TreeNode>();
  const std::size_t child = child_index(index, level);
  (*node)[child] = with_leaf((*node)[child], level - 1, index, std::move(leaf), truncates);
  if (truncates) std::fill(node->begin() + child + 1, node->end(), nullptr);
  return node;
}

}  // namespace

void Sequence::require_size(std::int64_t size) {
  require(size >= 0, "the number of elements cannot be {}", size);
  if (size > max_size) {
    fail(Code::resource_exhausted, "{} elements exceed the limit of {}", size, max_size);
  }
}

Sequence::Sequence(const Tensor& tensor) : size_(tensor.shape()[0]), rows_(tensor) {
  require_size(size_);
}

void Sequence::require_index(std::int64_t index) const {
  require(index >= 0 && index < size_, "a list of {} elements has no element {}", size_, index);
}

Tensor Sequence::at(std::int64_t index) const {
  require_index(index);
  const void* next = root_.get();
  for (int level = height; level > 0 && next != nullptr; --level) {
    next = (*static_cast<const TreeNode*>(next))[child_index(index, level)].get();
  }
  if (next != nullptr) return *static_cast<const Tensor*>(next);
  return is_set(rows_) && index < rows_.shape()[0] ? row_of(rows_, index) : Tensor();
}

void Sequence::set(std::int64_t index, Tensor element) {
  require_index(index);
  root_ = with_leaf(root_, height, index, std::make_shared<Tensor>(std::move(element)), false);
}

void Sequence::resize(std::int64_t size) {
  require_size(size);
  if (size < size_) root_ = with_leaf(root_, height, size, nullptr, true);
  if (is_set(rows_) && size < rows_.shape()[0]) rows_ = rows_.rows(0, size);
  size_ = size;
}

}  // namespace troupe

#include "devices/ops/control/sequence.hpp"

#include <array>

#include "devices/ops/control/list_elements.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

constexpr int bits_per_level = 4;
constexpr int height = 6;
static_assert(Sequence::max_size == std::int64_t{1} << (bits_per_level * height));

/// To a Tensor at level 0, and to a Fork above. Null where nothing is set.
using Link = std::shared_ptr<const void>;
using Fork = std::array<Link, std::size_t{1} << bits_per_level>;

std::size_t way_to(std::int64_t index, int level) {
  return (index >> (bits_per_level * (level - 1))) % std::tuple_size_v<Fork>;
}

/// A copy of the path to `index` that ends in `leaf`. If `cuts`, all to its right is dropped.
Link with_leaf(const Link& link, int level, std::int64_t index, Link leaf, bool cuts) {
  if (level == 0 || (!link && !leaf)) return leaf;
  auto fork = link ? std::make_shared<Fork>(*static_cast<const Fork*>(link.get()))
                   : std::make_shared<Fork>();
  const std::size_t way = way_to(index, level);
  (*fork)[way] = with_leaf((*fork)[way], level - 1, index, std::move(leaf), cuts);
  if (cuts) std::fill(fork->begin() + way + 1, fork->end(), nullptr);
  return fork;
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
    next = (*static_cast<const Fork*>(next))[way_to(index, level)].get();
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

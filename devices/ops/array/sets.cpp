// Where, Unique and ListDiff, which keep some elements of their input.
#include <bit>
#include <utility>

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/cancellation.hpp"
#include "devices/ops/support/order_keys.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

/// The flat positions of the elements that are not zero.
Ints nonzero_positions(const Tensor& input) {
  const Tensor numbers = is_half(input.dtype()) ? input.converted(DType::float32) : input;
  const std::int64_t count = input.shape().elements();
  const int last_part = is_complex(input.dtype()) ? 1 : 0;
  Ints positions;
  const auto collect = [&]<class Part>(Part) {
    const auto* parts = static_cast<const Part*>(numbers.data());
    for (std::int64_t i = 0; i < count; ++i, parts += last_part + 1) {
      poll_cancelled(i);
      if (parts[0] != Part{} || parts[last_part] != Part{}) positions.push_back(i);
    }
  };
  DType part = numbers.dtype();
  if (is_complex(part)) part = part == DType::complex64 ? DType::float32 : DType::float64;
  visit_arithmetic(part, collect);
  return positions;
}

Tensors where(const Operation& op) {
  require_min_rank(op, 0, 1);
  const Shape& shape = op.shape(0);
  const Ints positions = nonzero_positions(op.value(0));
  const TensorBuilder result(DType::int64, {std::ssize(positions), shape.rank()});
  auto* coordinates = result.as<std::int64_t>();
  for (std::int64_t rest : positions) {
    poll_cancelled(rest);
    for (int axis = shape.rank() - 1; axis > 0; --axis) {
      coordinates[axis] = rest % shape[axis];
      rest /= shape[axis];
    }
    coordinates[0] = rest;
    coordinates += shape.rank();
  }
  return {result.tensor};
}

/// A hash map from keys to labels, by open addressing. A std::unordered_map takes seconds to grow
/// and to free millions of nodes, in which it cannot be cancelled.
template <class Key>
class LabelMap {
 public:
  /// The label of `key`, which is `fresh` if it had none.
  std::int64_t try_add(Key key, std::int64_t fresh) {
    if (2 * used_ >= slots_.size()) grow();
    Slot& slot = find(key);
    if (slot.label < 0) {
      slot = {key, fresh};
      ++used_;
    }
    return slot.label;
  }

 private:
  struct Slot {
    Key key{};
    std::int64_t label = -1;
  };

  Slot& find(Key key) {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t i = std::hash<Key>()(key) * golden_ratio >> std::countl_zero(mask);; ++i) {
      Slot& slot = slots_[i & mask];
      if (slot.label < 0 || slot.key == key) return slot;
    }
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, {});
    const std::size_t size = std::max<std::size_t>(2 * old.size(), 64);
    slots_.reserve(size);
    for (std::int64_t i = 0; std::cmp_less(i, size); ++i) {
      poll_cancelled(i);
      slots_.emplace_back();
    }
    for (std::int64_t i = 0; const Slot& slot : old) {
      poll_cancelled(i++);
      if (slot.label >= 0) find(slot.key) = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t used_ = 0;
};

/// Numbers values from 0, in the order in which it first sees them. Every NaN is new. It borrows
/// the strings that it is shown.
class ElementLabels {
 public:
  std::int64_t count() const { return count_; }

  std::int64_t of(std::string_view text) { return label(texts_, text); }

  Ints of(const Tensor& tensor) {
    Ints labels;
    labels.reserve(tensor.shape().elements());
    if (tensor.dtype() == DType::string) {
      for (const std::string& text : tensor.values<std::string>()) labels.push_back(of(text));
      return labels;
    }
    const bool has_nan = is_floating(tensor.dtype());
    const std::int64_t size = tensor.shape().elements();
    std::array<std::uint64_t, 1024> block;
    for (std::int64_t first = 0; first < size; first += std::ssize(block)) {
      const auto keys = std::span(block).first(std::min(std::ssize(block), size - first));
      write_order_keys(tensor.dtype(), tensor.data(), first, keys);
      for (const std::uint64_t key : keys) {
        labels.push_back(has_nan && key == highest_key ? count_++ : label(numbers_, key));
      }
    }
    return labels;
  }

 private:
  template <class Key>
  std::int64_t label(LabelMap<Key>& known, Key key) {
    poll_cancelled(++lookups_);
    const std::int64_t found = known.try_add(key, count_);
    if (found == count_) ++count_;
    return found;
  }

  LabelMap<std::uint64_t> numbers_;
  LabelMap<std::string_view> texts_;
  std::int64_t count_ = 0;
  std::int64_t lookups_ = 0;
};

/// A label for each slice along `axis`.
Ints label_slices(const Tensor& tensor, int axis) {
  const Shape& shape = tensor.shape();
  Ints elements = ElementLabels().of(tensor);
  if (shape.rank() == 1) return elements;
  const std::int64_t slices = shape[axis];
  const std::int64_t outer = elements.empty() ? 0 : shape.elements(0, axis);
  const std::int64_t inner = shape.elements(axis + 1, shape.rank());
  // A slice is known by the labels of its elements, side by side.
  Ints grouped(elements.size());
  const TensorBuilder result(DType::int64, {slices});
  ElementLabels labels;
  for (std::int64_t slice = 0; slice < slices; ++slice) {
    std::int64_t* group = grouped.data() + (slice * outer * inner);
    for (std::int64_t i = 0; i < outer; ++i) {
      std::copy_n(elements.begin() + (((i * slices) + slice) * inner), inner, group + (i * inner));
    }
    result.as<std::int64_t>()[slice] = labels.of(
        std::string_view(reinterpret_cast<const char*>(group), outer * inner * sizeof(*group)));
  }
  return {result.as<std::int64_t>(), result.as<std::int64_t>() + slices};
}

Tensor positions_tensor(const Operation& op, const Ints& positions) {
  return index_tensor(positions, op.attribute<DType>("out_idx"));
}

Tensors unique(const Operation& op) {
  const Ints axes = op.input_count() > 1 ? index_vector(op, 1) : Ints();
  require(axes.size() <= 1, "there can be one axis, not {}", axes.size());
  if (axes.empty()) op.require_rank(0, 1);
  const int axis = axes.empty() ? 0 : resolve_axis(axes[0], op.shape(0).rank());
  const Ints labels = label_slices(op.value(0), axis);
  Ints firsts;
  Ints counts;
  for (std::int64_t i = 0; i < std::ssize(labels); ++i) {
    poll_cancelled(i);
    if (labels[i] == std::ssize(firsts)) {
      firsts.push_back(i);
      counts.push_back(0);
    }
    ++counts[labels[i]];
  }
  Tensors results{take_slices(op.value(0), firsts, axis), positions_tensor(op, labels)};
  if (op.op().starts_with("UniqueWithCounts")) results.push_back(positions_tensor(op, counts));
  return results;
}

Tensors list_diff(const Operation& op) {
  op.require_rank(0, 1);
  op.require_rank(1, 1);
  op.common_dtype(0, 2);
  ElementLabels labels;
  labels.of(op.value(1));
  const std::int64_t unwanted = labels.count();
  const Ints candidates = labels.of(op.value(0));
  Ints kept;
  for (std::int64_t i = 0; i < std::ssize(candidates); ++i) {
    if (candidates[i] >= unwanted) kept.push_back(i);
  }
  return {take_slices(op.value(0), kept), positions_tensor(op, kept)};
}

}  // namespace

OpRegistrations set_ops() {
  return {
      {"Where(condition: T) -> index: int64; T in numbers|bool = bool", where},
      {"Unique(x: T) -> y: T, idx: out_idx; out_idx in index = int32", unique},
      {"UniqueV2(x: T, axis: Taxis) -> y: T, idx: out_idx; "
       "Taxis in index = int64, out_idx in index = int32",
       unique},
      {"UniqueWithCounts(x: T) -> y: T, idx, count: out_idx; out_idx in index = int32", unique},
      {"UniqueWithCountsV2(x: T, axis: Taxis) -> y: T, idx, count: out_idx; "
       "Taxis in index = int64, out_idx in index = int32",
       unique},
      {"ListDiff(x, y: T) -> out: T, idx: out_idx; out_idx in index = int32", list_diff},
  };
}

}  // namespace troupe

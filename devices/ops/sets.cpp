// Ops that keep some of their input: what is true, new or absent from another.
#include <unordered_map>

#include "devices/ops/cancellation.hpp"
#include "devices/ops/order_keys.hpp"
#include "devices/ops/registry.hpp"
#include "devices/ops/rows.hpp"
#include "messages/dtypes.hpp"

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
  const TensorDraft result(DType::int64, {std::ssize(positions), shape.rank()});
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
    std::vector<std::uint64_t> keys(tensor.shape().elements());
    write_order_keys(tensor.dtype(), tensor.data(), 0, keys);
    const bool has_nan = is_floating(tensor.dtype());
    for (const std::uint64_t key : keys) {
      labels.push_back(has_nan && key == highest_key ? count_++ : label(numbers_, key));
    }
    return labels;
  }

 private:
  template <class Key>
  std::int64_t label(std::unordered_map<Key, std::int64_t>& known, Key key) {
    poll_cancelled(++lookups_);
    const auto [entry, is_new] = known.try_emplace(key, count_);
    if (is_new) ++count_;
    return entry->second;
  }

  std::unordered_map<std::uint64_t, std::int64_t> numbers_;
  std::unordered_map<std::string_view, std::int64_t> texts_;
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
  const TensorDraft result(DType::int64, {slices});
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
  return index_tensor(positions, op.attributes().get("out_idx", DType::int32));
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

OpDefinitions set_ops() {
  constexpr Family family = Family::data_dependent;
  return {
      {"Where", {1}, family, where},
      {"Unique", {1, 2}, family, unique, {"out_idx"}, {"y", "idx"}},
      {"UniqueV2", {2, 2}, family, unique, {"out_idx"}, {"y", "idx"}},
      {"UniqueWithCounts", {1, 3}, family, unique, {"out_idx"}, {"y", "idx", "count"}},
      {"UniqueWithCountsV2", {2, 3}, family, unique, {"out_idx"}, {"y", "idx", "count"}},
      {"ListDiff", {2, 2}, family, list_diff, {"out_idx"}, {"out", "idx"}},
  };
}

}  // namespace troupe

// Ops that write evenly spaced numbers.
#include <cmath>

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

/// Calls `visitor(T{})` with float, double or, for any integer, int64.
template <class Visitor>
Tensors visit_computed(DType dtype, const Visitor& visitor) {
  if (is_integer(dtype)) return visitor(std::int64_t{});
  return dtype == DType::float64 ? visitor(double{}) : visitor(float{});
}

template <class T>
T scalar_input(const Operation& op, int index) {
  require(op.shape(index).rank() == 0 || op.shape(index) == Shape{1},
          "input {} must be a scalar, got shape {}", index, op.shape(index));
  return op.value(index).converted(dtype_of<T>()).template values<T>()[0];
}

template <class T>
struct ArithmeticRange {
  T start;
  T limit;
  T delta;

  bool leads_to_limit() const { return delta > 0 ? start <= limit : start >= limit; }

  std::int64_t length() const {
    require(delta != 0, "the step of a range cannot be 0");
    if (!leads_to_limit()) return 0;
    using Real = std::conditional_t<std::is_integral_v<T>, long double, T>;
    const Real count =
        std::ceil((static_cast<Real>(limit) - static_cast<Real>(start)) / static_cast<Real>(delta));
    require(count < Real{0x1p48}, "a range from {} to {} is too long", start, limit);
    return static_cast<std::int64_t>(count);
  }

  void write(T* out, std::int64_t count) const {
    // The product of integers may overflow, although the sum fits.
    using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    for (std::int64_t i = 0; i < count; ++i) {
      out[i] = static_cast<T>(static_cast<Wrapping>(start) +
                              (static_cast<Wrapping>(i) * static_cast<Wrapping>(delta)));
    }
  }
};

Tensors range(const Operation& op) {
  return visit_computed(op.common_dtype(0, 3), [&]<class T>(T) -> Tensors {
    const ArithmeticRange<T> numbers{scalar_input<T>(op, 0), scalar_input<T>(op, 1),
                                     scalar_input<T>(op, 2)};
    const std::int64_t count = numbers.length();
    require(numbers.leads_to_limit(), "no range leads from {} to {} in steps of {}", numbers.start,
            numbers.limit, numbers.delta);
    const TensorBuilder result(dtype_of<T>(), {count});
    numbers.write(result.as<T>(), count);
    return {result.tensor.converted(op.dtype(0))};
  });
}

Tensors lin_space(const Operation& op) {
  op.require_rank(0, 0);
  op.require_type(1, op.input(0));
  const std::int64_t count = index_scalar(op, 2);
  require(count > 0, "the count must be positive, got {}", count);
  return visit_computed(op.dtype(0), [&]<class T>(T) -> Tensors {
    const T start = scalar_input<T>(op, 0);
    const T stop = scalar_input<T>(op, 1);
    const TensorBuilder result(dtype_of<T>(), {count});
    if (count > 1) {
      ArithmeticRange<T>{start, stop, (stop - start) / static_cast<T>(count - 1)}.write(
          result.as<T>(), count);
    }
    result.as<T>()[count - 1] = stop;
    result.as<T>()[0] = start;
    return {result.tensor.converted(op.dtype(0))};
  });
}

/// One range for each element of the inputs, among which scalars repeat.
template <class T>
std::vector<ArithmeticRange<T>> ranges_of(const Operation& op) {
  Shape shape;
  std::array<Tensor, 3> inputs;
  for (int i = 0; i < 3; ++i) {
    if (shape.rank() == 0) shape = op.shape(i);
    require(shape.rank() <= 1 && (op.shape(i).rank() == 0 || op.shape(i) == shape),
            "starts {}, limits {} and deltas {} must be scalars, or vectors of one length",
            op.shape(0), op.shape(1), op.shape(2));
    inputs[i] = op.value(i).converted(dtype_of<T>());
  }
  std::vector<ArithmeticRange<T>> rows;
  for (std::int64_t row = 0; row < shape.elements(); ++row) {
    const auto input = [&](int i) { return inputs[i].values<T>()[row * op.shape(i).rank()]; };
    rows.push_back({input(0), input(1), input(2)});
  }
  return rows;
}

Tensors ragged_range(const Operation& op) {
  return visit_computed(op.common_dtype(0, 3), [&]<class T>(T) -> Tensors {
    const std::vector<ArithmeticRange<T>> rows = ranges_of<T>(op);
    Ints splits{0};
    for (const ArithmeticRange<T>& row : rows)
      splits.push_back(Shape{splits.back() + row.length()}[0]);
    const Tensor row_splits = index_tensor(splits, op.attribute<DType>("Tsplits"));
    const TensorBuilder values(dtype_of<T>(), {splits.back()});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      rows[i].write(values.as<T>() + splits[i], splits[i + 1] - splits[i]);
    }
    return {row_splits, values.tensor.converted(op.dtype(0))};
  });
}

}  // namespace

OpRegistrations range_ops() {
  return {
      {"Range(start, limit, delta: Tidx) -> output: Tidx; Tidx in reals = int32", Family::metadata,
       range},
      {"LinSpace(start, stop: T, num: Tidx) -> output: T; T in floats, Tidx in index = int32",
       Family::metadata, lin_space},
      {"RaggedRange(starts, limits, deltas: T) -> rt_nested_splits: Tsplits, rt_dense_values: T; "
       "T in reals = int32, Tsplits in index = int64",
       ragged_range},
  };
}

}  // namespace troupe

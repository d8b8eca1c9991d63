// Ops about where numbers stand in their order.
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

/// The dtype that `attribute` names, for positions up to `highest`.
DType position_dtype(const Operation& op, std::string_view attribute, std::int64_t highest) {
  const DType dtype = op.attribute<DType>(attribute);
  require(highest >> ((8 * size_of(dtype)) - 1) <= 0, "position {} does not fit {}", highest,
          dtype);
  return dtype;
}

Types top_k(const Operation& op) {
  require_min_rank(op, 0, 1);
  const Shape& input = op.shape(0);
  const int last = input.rank() - 1;
  const std::int64_t k = index_scalar(op, 1);
  require(k >= 0 && k <= input[last], "cannot take the top {} of shape {}", k, input);
  const Shape shape = input.with(last, k);
  return {{op.dtype(0), shape}, {position_dtype(op, "index_type", input[last] - 1), shape}};
}

Types nth_element(const Operation& op) {
  require_min_rank(op, 0, 1);
  const Shape& input = op.shape(0);
  const int last = input.rank() - 1;
  const std::int64_t n = index_scalar(op, 1);
  require(n >= 0 && n < input[last], "the rows of shape {} have no element {}", input, n);
  return {{op.dtype(0), leading_dims(input, last)}};
}

Types in_top_k(const Operation& op) {
  op.require_rank(0, 2);
  op.require_type(1, {op.dtype(1), {op.shape(0)[0]}});
  if (op.input_count() > 2) op.require_type(2, {op.dtype(1), {}});
  return {{DType::boolean, op.shape(1)}};
}

Types search_sorted(const Operation& op) {
  op.require_rank(0, 2);
  op.require_rank(1, 2);
  require(op.shape(0)[0] == op.shape(1)[0], "sorted inputs {} and values {} differ in their rows",
          op.shape(0), op.shape(1));
  return {{position_dtype(op, "out_type", op.shape(0)[1]), op.shape(1)}};
}

}  // namespace

OpRegistrations top_k_ops() {
  return {
      {"TopKV2(input: T, k: Tk) -> values: T, indices: index_type; "
       "T in reals, Tk, index_type in index|int16 = int32, sorted = true",
       top_k},
      {"NthElement(input: T, n: int32) -> values: T; T in reals, reverse = false", nth_element},
      {"InTopK(predictions: float32, targets: T) -> precision: bool; T in index = int32, k: int",
       in_top_k},
      {"InTopKV2(predictions: float32, targets, k: T) -> precision: bool; T in index = int32",
       in_top_k},
      {"LowerBound|UpperBound(sorted_inputs, values: T) -> output: out_type; "
       "T in reals, out_type in index = int32",
       search_sorted},
  };
}

}  // namespace troupe

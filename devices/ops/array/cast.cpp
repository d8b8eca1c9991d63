// Ops that give their elements another dtype.
#include "devices/ops/schema/number_kinds.hpp"
#include "devices/ops/schema/registry.hpp"

namespace troupe {
namespace {

Types cast(const Operation& op) {
  const DType from = op.dtype(0);
  const DType to = op.attributes().get<DType>("DstT");
  constexpr unsigned castable = kinds::numbers | kinds::bools;
  if (from != to && ((kinds::of(from) & castable) == 0 || (kinds::of(to) & castable) == 0)) {
    fail(Code::unimplemented, "there is no cast from {} to {}", from, to);
  }
  kinds::checked(from, kinds::all);
  return {{to, op.shape(0)}};
}

/// The last axis holds the narrow elements that make up one wide element.
Types bitcast(const Operation& op) {
  const DType from = kinds::checked(op.dtype(0), kinds::numbers);
  const DType to = kinds::checked(op.attributes().get<DType>("type"), kinds::numbers);
  Ints dims(op.shape(0).begin(), op.shape(0).end());
  if (size_of(from) > size_of(to))
    dims.push_back(static_cast<std::int64_t>(size_of(from) / size_of(to)));
  if (size_of(from) < size_of(to)) {
    require(!dims.empty() && std::cmp_equal(dims.back(), size_of(to) / size_of(from)),
            "the last axis of {} does not make one {}", to_string(op.input(0)), to);
    dims.pop_back();
  }
  return {{to, Shape(dims)}};
}

Types count_bits(const Operation& op) {
  kinds::checked(op.dtype(0), kinds::integers);
  return {{DType::uint8, op.shape(0)}};
}

Types join_parts(const Operation& op) {
  const DType part = op.common_dtype(0, 2);
  require(part == DType::float32 || part == DType::float64, "it does not take {}", part);
  return {{part == DType::float32 ? DType::complex64 : DType::complex128,
           broadcast_shape(op.shape(0), op.shape(1))}};
}

Types take_part(const Operation& op) {
  const DType dtype = kinds::checked(op.dtype(0), kinds::complexes);
  return {{dtype == DType::complex64 ? DType::float32 : DType::float64, op.shape(0)}};
}

}  // namespace

OpDefinitions cast_ops() {
  return {
      {"Cast", {1}, Family::own_kernel, cast},
      {"Bitcast", {1}, Family::own_kernel, bitcast, {"type"}},
      {"PopulationCount", {1}, Family::own_kernel, count_bits},
      {"Complex", {2}, Family::own_kernel, join_parts},
      {"Real", {1}, Family::own_kernel, take_part},
      {"Imag", {1}, Family::own_kernel, take_part},
      {"Angle", {1}, Family::own_kernel, take_part},
      {"ComplexAbs", {1}, Family::own_kernel, take_part},
  };
}

}  // namespace troupe

#include "devices/ops/array/literal.hpp"

#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

std::vector<Tensor> literal(const Operation& op) {
  return {literal_as(op.attributes().get<Tensor>("value"), op.dtype(0))};
}

}  // namespace

Tensor literal_as(const Tensor& literal, DType dtype) {
  if (is_floating(literal.dtype()) || !is_floating(dtype)) {
    return with_context("a literal", [&] { return literal.converted(dtype); });
  }
  const double number = visit_arithmetic(
      literal.dtype(), [&]<class T>(T) { return static_cast<double>(literal.values<T>()[0]); });
  return Tensor::scalar(number).converted(dtype);
}

Tensor literal_alone(const Tensor& literal) {
  return literal_as(literal, is_floating(literal.dtype()) ? DType::float32 : DType::int32);
}

OpRegistrations literal_ops() {
  return {
      {"_Literal(like: T) -> output: T; value: tensor", Family::metadata, literal},
  };
}

}  // namespace troupe

#include "devices/ops/linear.hpp"

#include "devices/ops/registry.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

Types matmul(const Operation& op) {
  const auto product = MatrixProduct::of(op);
  return {{op.common_dtype(0, 2), {product.rows, product.columns}}};
}

double matmul_work(const Operation& op) {
  return static_cast<double>(op.output().shape.elements()) *
         static_cast<double>(MatrixProduct::of(op).depth);
}

}  // namespace

MatrixProduct MatrixProduct::of(const Operation& op) {
  op.require_rank(0, 2);
  op.require_rank(1, 2);
  const Shape& a = op.shape(0);
  const Shape& b = op.shape(1);
  const bool transpose_a = op.attributes().get("transpose_a", false);
  const bool transpose_b = op.attributes().get("transpose_b", false);
  const std::int64_t depth = a[transpose_a ? 0 : 1];
  require(depth == b[transpose_b ? 1 : 0], "cannot multiply {}{} by {}{}", a,
          transpose_a ? " transposed" : "", b, transpose_b ? " transposed" : "");
  return {a[transpose_a ? 1 : 0], depth, b[transpose_b ? 0 : 1], transpose_a, transpose_b};
}

Epilogue Epilogue::of(const Attributes& attributes) {
  return {attributes.get("_bias", false), attributes.get("_residual", false),
          static_cast<Activation>(attributes.get<std::int64_t>("_activation", 0))};
}

void Epilogue::store(Attributes& attributes) const {
  attributes.set("_bias", bias);
  attributes.set("_residual", residual);
  attributes.set("_activation", static_cast<std::int64_t>(activation));
}

OpDefinitions linear_ops() {
  return {{.name = "MatMul",
           .arity = {2},
           .family = Family::own_kernel,
           .rule = matmul,
           .attributes = {"transpose_a", "transpose_b", "grad_a", "grad_b"},
           .multiply_adds = matmul_work}};
}

}  // namespace troupe

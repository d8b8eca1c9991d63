#include "devices/cpu/kernels.hpp"
#include "devices/cpu/onednn.hpp"

namespace troupe::cpu {
namespace {

KernelPtr matmul(const Operation& op) {
  require_float32(op.dtype(0));
  const auto [rows, depth, columns, transpose_a, transpose_b] = MatrixProduct::of(op);
  if (depth == 0) return zeros(op);
  const Epilogue epilogue = Epilogue::of(op.attributes());
  const Layout weights = float_layout({depth, columns}, transpose_b ? Tag::ba : Tag::ab);
  const dnnl::matmul::desc product(
      float_layout({rows, depth}, transpose_a ? Tag::ba : Tag::ab),
      op.constant(1) != nullptr ? float_layout({depth, columns}, Tag::any) : weights,
      epilogue.bias ? float_layout({1, columns}, Tag::ab) : Layout(),
      float_layout({rows, columns}, Tag::ab));
  return linear_kernel(
      op, dnnl::matmul::primitive_desc(product, epilogue_options(epilogue), engine()), weights);
}

}  // namespace

KernelTable linear_kernels() {
  return {
      {"MatMul", matmul},
  };
}

}  // namespace troupe::cpu

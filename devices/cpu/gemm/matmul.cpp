#include "devices/cpu/gemm/algorithm.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/schema/strided_view.hpp"

namespace troupe::cpu::avx {
namespace {

/// With fewer rows, packing weights for one use costs more than it saves.
constexpr std::int64_t min_rows_to_pack = 8;

/// Reading a deep, transposed left operand down its columns would thrash the cache.
bool is_too_deep(const MatMulDims& shape) {
  return shape.transpose_a && shape.depth > 512;
}

Gemm gemm_of(const MatMulDims& shape, const float* left, const float* packed, float* out) {
  const auto [rows, depth, columns, transpose_a, transpose_b] = shape;
  return {
      GemmRows::of_matrix(left, {rows, transpose_a ? 1 : depth}, {depth, transpose_a ? rows : 1}),
      Panels::packed(packed, depth), columns, out, columns};
}

void pack_right(const MatMulDims& shape, const float* right, float* packed, int threads) {
  pack_panels(right, {shape.depth, shape.transpose_b ? 1 : shape.columns},
              {shape.columns, shape.transpose_b ? shape.depth : 1}, packed, threads);
}

class SingleMatMul final : public Algorithm {
 public:
  explicit SingleMatMul(const MatMulDims& shape) : shape_(shape) {}

  Fingerprint layout() const override {
    return layout_key(shape_.transpose_b ? "transposed panels" : "panels", {shape_.columns});
  }
  std::int64_t panel_depth() const override { return shape_.depth; }
  std::int64_t packed_floats() const override {
    return avx::packed_floats(shape_.depth, shape_.columns);
  }

  void pack(const float* weights, float* packed, float* /*scratch*/, int threads) const override {
    pack_right(shape_, weights, packed, threads);
  }

  void run(const Call& call) const override {
    Gemm gemm = gemm_of(shape_, call.input, call.packed, call.out);
    gemm.post_ops = call.post_ops;
    multiply_all(gemm, shape_.rows, call.threads);
  }

 private:
  MatMulDims shape_;
};

}  // namespace

KernelPtr single_matmul(const Operation& op, const MatMulDims& gemm) {
  const bool suits = op.constant(1) != nullptr || gemm.rows >= min_rows_to_pack;
  if (!suits || is_too_deep(gemm)) return nullptr;
  return kernel_of(op, std::make_unique<SingleMatMul>(gemm));
}

/// Each thread packs and multiplies whole matrices, unless there are fewer matrices than threads.
KernelPtr batched_matmul(const Operation& op, const MatMulDims& shape) {
  if (shape.rows < min_rows_to_pack || is_too_deep(shape)) return nullptr;
  const Shape batch = batch_shape(op.output().shape);
  const std::int64_t count = batch.elements();
  const std::int64_t buffer = packed_floats(shape.depth, shape.columns);
  const int shards = count >= planned_threads() ? planned_threads() : 1;
  const auto run = [=, lefts = broadcast(batch_shape(op.shape(0)), batch),
                    rights = broadcast(batch_shape(op.shape(1)), batch)](const KernelCall& call) {
    for_each_task(shards, count, [&](std::int64_t i, int shard) {
      float* packed = reinterpret_cast<float*>(call.scratch) + (shard * buffer);
      const float* left = call.input<float>(0) + (lefts.position(i) * shape.rows * shape.depth);
      pack_right(shape, call.input<float>(1) + (rights.position(i) * shape.depth * shape.columns),
                 packed, call.threads / shards);
      float* out = call.output<float>() + (i * shape.rows * shape.columns);
      multiply_all(gemm_of(shape, left, packed, out), shape.rows, call.threads / shards);
    });
  };
  return make_kernel(run, {.scratch_bytes = shards * buffer * sizeof(float)});
}

}  // namespace troupe::cpu::avx

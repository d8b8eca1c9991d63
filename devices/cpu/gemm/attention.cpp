#include <algorithm>

#include "devices/cpu/gemm/algorithm.hpp"
#include "devices/cpu/simd/simd.hpp"
#include "devices/cpu/simd/simd_rows.hpp"
#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// A block of queries goes through both matmuls while its scores are in the cache.
constexpr std::int64_t query_block = 4 * tile_rows;

class AttentionKernel final : public Kernel {
 public:
  explicit AttentionKernel(const Operation& op)
      : attention_(Attention::of(op)),
        has_bias_(op.input_count() > Attention::bias_input),
        key_floats_(packed_floats(sizes().depth, sizes().keys)),
        value_floats_(packed_floats(sizes().keys, sizes().value_depth)),
        thread_floats_(key_floats_ + value_floats_ + packed_floats(query_block, sizes().keys)) {
    needs_.scratch_bytes = planned_threads() * thread_floats_ * sizeof(float);
  }

  void run(const KernelCall& call) const override {
    const std::int64_t blocks = divide_up(sizes().queries, query_block);
    const std::int64_t tasks = sizes().batches * sizes().heads * blocks;
    parallel_for(call.threads, call.threads, [&](std::int64_t thread, std::int64_t end) {
      float* buffer = reinterpret_cast<float*>(call.scratch) + (thread * thread_floats_);
      const std::int64_t first = tasks * thread / call.threads;
      for (std::int64_t task = first; task < tasks * end / call.threads; ++task) {
        const Head head{task / blocks / sizes().heads, task / blocks % sizes().heads};
        const std::int64_t index = task % blocks;
        if (task == first || index == 0) pack(call, head, buffer);
        attend(call, head,
               {sizes().queries * index / blocks, sizes().queries * (index + 1) / blocks}, buffer);
      }
    });
  }

 private:
  struct Head {
    std::int64_t batch;
    std::int64_t index;

    std::int64_t start(const Attention::Layout& layout, std::int64_t row = 0) const {
      return layout.start(batch, index) + (row * layout.row);
    }
  };

  const Attention::Sizes& sizes() const { return attention_.sizes; }

  void pack(const KernelCall& call, Head head, float* buffer) const {
    const Attention::Layout& key = attention_.key;
    const Attention::Layout& value = attention_.value;
    pack_panels(call.input<float>(1) + head.start(key), {sizes().depth, key.column},
                {sizes().keys, key.row}, buffer, 1);
    const float scale = attention_.scale;
#pragma omp simd
    for (std::int64_t i = 0; i < key_floats_; ++i) buffer[i] *= scale;
    pack_panels(call.input<float>(2) + head.start(value), {sizes().keys, value.row},
                {sizes().value_depth, value.column}, buffer + key_floats_, 1);
  }

  void attend(const KernelCall& call, Head head, Range queries, float* buffer) const {
    const std::int64_t count = queries.last - queries.first;
    const std::int64_t keys = sizes().keys;
    float* scores = buffer + key_floats_ + value_floats_;
    const Attention::Layout& query = attention_.query;
    // The microkernel would treat a row with stride 0 as empty.
    const Stride depth{sizes().depth, std::max<std::int64_t>(query.column, 1)};
    multiply_all({GemmRows::of_matrix(call.input<float>(0) + head.start(query, queries.first),
                                      {count, query.row}, depth),
                  Panels::packed(buffer, depth.count), keys, scores, keys},
                 count, 1);
    for (std::int64_t i = 0; i < count; ++i) {
      float* row = scores + (i * keys);
      if (has_bias_) {
        const float* bias = call.input<float>(Attention::bias_input) +
                            head.start(attention_.bias, queries.first + i);
        simd::apply(Formula::add, 0, row, bias, row, keys);
      }
      simd::softmax(row, row, keys);
    }
    multiply_all(
        {GemmRows::of_matrix(scores, {count, keys}, {keys, 1}),
         Panels::packed(buffer + key_floats_, keys), sizes().value_depth,
         call.output<float>() + head.start(attention_.out, queries.first), attention_.out.row},
        count, 1);
  }

  Attention attention_;
  bool has_bias_;
  std::int64_t key_floats_;
  std::int64_t value_floats_;
  std::int64_t thread_floats_;
};

}  // namespace

KernelPtr attention(const Operation& op) {
  return std::make_unique<AttentionKernel>(op);
}

}  // namespace troupe::cpu::avx

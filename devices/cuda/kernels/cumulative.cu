#include <cub/block/block_scan.cuh>

#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/primitives/blocks.cuh"
#include "devices/cuda/primitives/launch.cuh"
#include "devices/cuda/primitives/reducer.cuh"
#include "devices/ops/math/reduction.hpp"

namespace troupe::cuda {
namespace {

template <class T>
struct PrefixScan {
  AxisReduction::Pass lines;
  Reducer<T> reducer;
  bool is_exclusive;
  bool is_reversed;
  InputArray values;
  OutputArray totals;

  __device__ std::int64_t position(std::int64_t top, std::int64_t step) const {
    return top + ((is_reversed ? lines.length - 1 - step : step) * lines.inner);
  }

  /// A thread for each line. It rounds each total as it is stored, as TensorFlow does.
  __device__ void operator()(std::int64_t line) const {
    const std::int64_t top =
        (line / lines.inner * lines.length * lines.inner) + (line % lines.inner);
    T total = reducer.identity;
    for (std::int64_t step = 0; step < lines.length; ++step) {
      const std::int64_t i = position(top, step);
      const T before = total;
      total = rounded(reducer(total, values.at<T>(i)));
      totals.set(i, is_exclusive ? before : total);
    }
  }

  /// A block for each line, where `inner` is 1. It carries the total from one tile to the next.
  __device__ void operator()() const {
    constexpr int items = 8;
    using Prefixes = cub::BlockScan<T, block_threads>;
    __shared__ typename Prefixes::TempStorage storage;
    const std::int64_t top = blockIdx.x * lines.length;
    T carry = reducer.identity;
    for (std::int64_t tile = 0; tile < lines.length; tile += block_threads * items) {
      const std::int64_t first = tile + (threadIdx.x * items);
      std::array<T, items> own{};
      T sum = reducer.identity;
      for (int k = 0; k < items; ++k) {
        own[k] =
            first + k < lines.length ? values.at<T>(position(top, first + k)) : reducer.identity;
        sum = reducer(sum, own[k]);
      }
      T before = reducer.identity;
      T of_tile = reducer.identity;
      Prefixes(storage).ExclusiveScan(sum, before, reducer.identity, reducer, of_tile);
      before = reducer(carry, before);
      for (int k = 0; k < items && first + k < lines.length; ++k) {
        const T after = reducer(before, own[k]);
        totals.set(position(top, first + k), is_exclusive ? before : after);
        before = after;
      }
      carry = reducer(carry, of_tile);
      __syncthreads();
    }
  }

  __device__ T rounded(T total) const {
    if constexpr (std::is_same_v<T, float>) {
      if (totals.dtype == DType::float16) return static_cast<float>(__half(total));
      if (totals.dtype == DType::bfloat16) return static_cast<float>(__nv_bfloat16(total));
    }
    return total;
  }
};

template <class T>
KernelPtr scan_in(const Operation& op, const StreamPtr& stream) {
  const Formula formula = op.op() == "Cumsum" ? Formula::add : Formula::multiply;
  const DType dtype = op.dtype(0);
  const PrefixScan<T> unbound{lines_of(op),
                              {formula, identity_of<T>(formula)},
                              op.attribute<bool>("exclusive"),
                              op.attribute<bool>("reverse")};
  const bool rounds_each = dtype == DType::float16 || dtype == DType::bfloat16;
  const bool takes_blocks = unbound.lines.inner == 1 && unbound.lines.length > 64 && !rounds_each;
  return make_kernel([=](const KernelCall& call) {
    PrefixScan<T> body = unbound;
    body.values = {call.inputs[0], dtype};
    body.totals = {call.outputs[0], dtype};
    if (takes_blocks) return launch_blocks(*stream, body.lines.outer, body);
    launch(*stream, body.lines.written(), body);
  });
}

}  // namespace

KernelPtr cumulative(const Operation& op, const StreamPtr& stream) {
  return computes_in_float(op.dtype(0)) ? scan_in<float>(op, stream)
                                        : scan_in<std::int64_t>(op, stream);
}

}  // namespace troupe::cuda

// These kernels draw the same bits, in the same order, as the CPU's.
#include "devices/ops/random/random.hpp"

#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/primitives/launch.cuh"
#include "devices/cuda/primitives/typed_arrays.cuh"
#include "devices/ops/random/philox.hpp"
#include "devices/ops/random/random_stream.hpp"

namespace troupe::cuda {
namespace {

enum class Distribution : std::uint8_t { uniform, normal, truncated_normal };

constexpr int group_size = 4;

/// A thread for each group of numbers.
struct Draw {
  Distribution distribution;
  std::int64_t total;
  RandomOrigin origin;
  OutputArray results;
  /// `origin` determines which of the next four fields give the generator's start.
  Philox reserved;
  InputArray seed;
  const std::uint64_t* key;
  const std::uint64_t* counter;

  __device__ Philox start() const {
    if (origin == RandomOrigin::stream) return reserved;
    if (origin == RandomOrigin::key) return {*key, {counter[0], counter[1]}};
    return Philox::seeded(seed.at<std::int64_t>(0), seed.at<std::int64_t>(1));
  }

  __device__ float fraction(RandomWords& words) const {
    if (results.dtype == DType::float32) return words.fraction<float>();
    const unsigned steps = results.dtype == DType::float16 ? 1024 : 128;
    return static_cast<float>(words.next() & (steps - 1)) / static_cast<float>(steps);
  }

  __device__ void operator()(std::int64_t i) const {
    const bool is_truncated = distribution == Distribution::truncated_normal;
    RandomWords words(start().after(is_truncated ? i * Philox::blocks_per_number : i));
    std::array<float, group_size> group{};
    if (distribution == Distribution::uniform) {
      for (float& x : group) x = fraction(words);
    } else {
      words.draw_normals(group, is_truncated ? 2 : INFINITY);
    }
    for (int k = 0; k < group_size && (i * group_size) + k < total; ++k) {
      results.set((i * group_size) + k, group[k]);
    }
  }
};

Distribution distribution_of(const std::string& op) {
  if (op.find("Uniform") != std::string::npos) return Distribution::uniform;
  return op.find("Truncated") != std::string::npos ? Distribution::truncated_normal
                                                   : Distribution::normal;
}

}  // namespace

KernelPtr random_reals(const Operation& op, const StreamPtr& stream) {
  const RandomInputs inputs = RandomInputs::of(op.op());
  Draw unbound{distribution_of(op.op()),
               op.output().shape.elements(),
               inputs.origin,
               {nullptr, op.output().dtype}};
  if (inputs.origin == RandomOrigin::seed) unbound.seed.dtype = op.dtype(inputs.first);
  const auto state =
      inputs.origin == RandomOrigin::stream ? RandomStream::of(op.attributes()) : nullptr;
  return make_kernel([=](const KernelCall& call) {
    Draw draw = unbound;
    draw.results.data = call.outputs[0];
    if (state) {
      // Such an op has side effects, which keeps it out of CUDA graphs.
      const std::uint64_t position = state->reserve(draw.total * Philox::blocks_per_number);
      draw.reserved = {state->seeds()[0], {position, state->seeds()[1]}};
    } else if (inputs.origin == RandomOrigin::seed) {
      draw.seed.data = call.inputs[inputs.first];
    } else {
      draw.key = call.input<std::uint64_t>(inputs.first);
      draw.counter = call.input<std::uint64_t>(inputs.first + 1);
    }
    launch(*stream, (draw.total + group_size - 1) / group_size, draw);
  });
}

}  // namespace troupe::cuda

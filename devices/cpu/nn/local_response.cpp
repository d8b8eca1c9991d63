#include <cmath>

#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/nn/normalisation.hpp"

namespace troupe::cpu {
namespace {

/// Adds `term(neighbour)` to `sums[c]`, for each channel within `radius` of c.
template <class Term>
void add_neighbours(std::span<float> sums, std::int64_t radius, const Term& term) {
  const std::int64_t channels = std::ssize(sums);
  const std::int64_t reach = std::min(radius, channels - 1);
  for (std::int64_t shift = -reach; shift <= reach; ++shift) {
    const std::int64_t end = std::min(channels, channels - shift);
    for (auto c = std::max<std::int64_t>(0, -shift); c < end; ++c) sums[c] += term(c + shift);
  }
}

void write_norms(const LocalResponse& lrn, const float* x, std::span<float> norms) {
  std::ranges::fill(norms, 0.0F);
  add_neighbours(norms, lrn.radius, [x](std::int64_t c) { return x[c] * x[c]; });
  for (float& norm : norms) norm = lrn.bias + (lrn.alpha * norm);
}

/// Roots are much quicker than std::pow, and the usual exponents need only those.
float power(float base, float exponent) {
  if (exponent == 0.5F) return std::sqrt(base);
  if (exponent == 0.75F) return std::sqrt(base) * std::sqrt(std::sqrt(base));
  return std::pow(base, exponent);
}

/// The work on the pixel that starts at `at`, with room for its norms.
using Body = void (*)(const LocalResponse&, const KernelCall&, std::int64_t at, std::span<float>);

void forward(const LocalResponse& lrn, const KernelCall& call, std::int64_t at,
             std::span<float> norms) {
  const float* x = call.input<float>(0) + at;
  float* out = call.output<float>() + at;
  write_norms(lrn, x, norms);
  for (std::size_t c = 0; c < norms.size(); ++c) out[c] = x[c] / power(norms[c], lrn.beta);
}

void backward(const LocalResponse& lrn, const KernelCall& call, std::int64_t at,
              std::span<float> norms) {
  const float* gradient = call.input<float>(0) + at;
  const float* x = call.input<float>(1) + at;
  const float* y = call.input<float>(2) + at;
  const std::span out(call.output<float>() + at, norms.size());
  write_norms(lrn, x, norms);
  std::ranges::fill(out, 0.0F);
  add_neighbours(out, lrn.radius, [&](std::int64_t c) { return gradient[c] * y[c] / norms[c]; });
  for (std::size_t c = 0; c < out.size(); ++c) {
    out[c] = (gradient[c] / power(norms[c], lrn.beta)) - (2 * lrn.alpha * lrn.beta * x[c] * out[c]);
  }
}

KernelPtr local_response(const Operation& op) {
  require_float32(op.dtype(0));
  const Body body = op.op() == "LRN" ? forward : backward;
  return make_kernel([body, lrn = LocalResponse::of(op), pixels = op.shape(0).elements(0, 3),
                      channels = op.shape(0)[3]](const KernelCall& call) {
    parallel_for(call.threads, pixels, [&](std::int64_t first, std::int64_t last) {
      std::vector<float> norms(channels);
      for (std::int64_t i = first; i < last; ++i) body(lrn, call, i * channels, norms);
    });
  });
}

}  // namespace

KernelTable local_response_kernels() {
  return {
      {"LRN", local_response},
      {"LRNGrad", local_response},
  };
}

}  // namespace troupe::cpu

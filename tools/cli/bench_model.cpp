#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <utility>

#include "invocation.hpp"
#include "json.hpp"
#include "specs.hpp"
#include "timing.hpp"

namespace troupe::cli {
namespace {

/// Zeros, with every open size 1.
Tensor placeholder(const TensorSpec& spec) {
  Shape shape;
  for (const std::int64_t size : spec.shape.dims.value_or(std::vector<std::int64_t>())) {
    shape.push_back(size < 0 ? 1 : size);
  }
  return Tensor::build(spec.dtype, shape, [&](void* memory) {
    if (spec.dtype != DType::string) std::memset(memory, 0, shape.elements() * size_of(spec.dtype));
  });
}

bool is_identical(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) return false;
  if (a.dtype() != DType::string) return std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
  return std::ranges::equal(a.values<std::string>(), b.values<std::string>());
}

/// A stateless signature must repeat itself, and a training step must not diverge.
void check(const NamedTensors& outputs, const NamedTensors& first, bool stateful) {
  for (const auto& [name, tensor] : outputs) {
    if (!stateful && !is_identical(tensor, first.at(name))) {
      throw Error(Code::internal, fmt::format("output '{}' changed between equal calls", name));
    }
    if (stateful && !std::isfinite(number_of(tensor).value_or(0))) {
      throw Error(Code::out_of_range, fmt::format("output '{}' is no longer finite", name));
    }
  }
}

}  // namespace

void bench_model(const RunFlags& flags) {
  Invocation call(flags);
  const Signature& signature = call.function.signature();
  for (const TensorSpec& spec : signature.inputs) {
    if (!call.inputs.contains(spec.name)) call.inputs[spec.name] = placeholder(spec);
  }
  const NamedTensors first = call.function(call.inputs);
  call.save(first);
  NamedTensors outputs;
  const Timing timing = measure(
      Timeout(flags.seconds), [&] { outputs = call.function(call.inputs); },
      [&, stateful = is_stateful(signature)] {
        check(std::exchange(outputs, {}), first, stateful);
      });
  std::cout << (flags.json ? to_line({{"median_us", timing.median_us},
                                      {"p99_us", timing.p99_us},
                                      {"calls", timing.count}})
                           : fmt::format("median {:.1f} us, p99 {:.1f} us, over {} calls\n",
                                         timing.median_us, timing.p99_us, timing.count));
}

}  // namespace troupe::cli

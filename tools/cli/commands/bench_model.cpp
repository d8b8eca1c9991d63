#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <utility>

#include "commands/profile.hpp"
#include "commands/requests.hpp"
#include "commands/timing.hpp"
#include "support/json.hpp"
#include "support/model_call.hpp"
#include "support/specs.hpp"

namespace troupe::cli {
namespace {

constexpr int steps_reported = 20;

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

/// The scalar outputs of the first calls, which show whether training follows a reference.
Json first_steps(const ModelCall& call, const NamedTensors& first) {
  Json values = Json::object();
  for (int step = 0; step < steps_reported; ++step) {
    for (const auto& [name, tensor] : step == 0 ? first : call.function(call.inputs)) {
      if (const auto number = number_of(tensor)) values[name].push_back(*number);
    }
  }
  return values;
}

/// The most that has been resident. `getrusage` would also count the process that started this one.
std::size_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  std::size_t kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kib;
  }
  return kib * 1024;
}

Timing time_calls(const ModelCall& call, const NamedTensors& first, const RunFlags& flags) {
  const Signature& signature = call.function.signature();
  const bool stateful = is_stateful(signature) || is_random(signature);
  std::vector<NamedTensors> outputs(flags.callers);
  std::vector<Caller> callers(flags.callers);
  std::ranges::transform(outputs, callers.begin(), [&](NamedTensors& own) {
    return Caller{[&] { own = call.function(call.inputs); },
                  [&] { check(std::exchange(own, {}), first, stateful); }};
  });
  return measure(Timeout(flags.seconds), callers);
}

using Microseconds = std::chrono::duration<double, std::micro>;

void print_report(const Timing& timing, Microseconds load, const Json& steps, bool as_json) {
  if (!as_json) {
    std::cout << fmt::format(
        "median {:.1f} us, p99 {:.1f} us, over {} calls, {:.1f} a second\n"
        "load and first call {:.1f} ms, peak memory {} MiB\n",
        timing.median_us, timing.p99_us, timing.count, timing.per_second, load.count() / 1000,
        peak_memory_bytes() >> 20U);
    return;
  }
  Json report{{"median_us", timing.median_us}, {"p99_us", timing.p99_us},
              {"calls", timing.count},         {"calls_per_s", timing.per_second},
              {"load_us", load.count()},       {"peak_memory_bytes", peak_memory_bytes()}};
  if (!steps.is_null()) report["first_steps"] = steps;
  std::cout << to_line(report);
}

/// Each file is read just before its call, so that the peak memory is the model's.
void bench_requests(const RunFlags& flags) {
  constexpr std::size_t max_calls = 10'000'000;
  const auto now = std::chrono::steady_clock::now;
  const auto start = now();
  const std::vector<std::filesystem::path> files = list_requests(flags.requests);
  const ModelCall call(flags, /*generates_inputs=*/true);
  std::vector<float> times_us;
  Microseconds load{};
  Timeout busy{};
  const auto end = now() + Timeout(flags.repeats_requests ? flags.seconds : 0);
  do {
    for (const std::filesystem::path& file : files) {
      const NamedTensors inputs = read_request(call, file);
      const auto before = now();
      NamedTensors outputs;
      try {
        outputs = call.function(inputs);
      } catch (const Error& error) {
        throw Error(error.code(), fmt::format("{}: {}", file.string(), error.status().message));
      }
      const auto after = now();
      busy += after - before;
      times_us.push_back(static_cast<float>(Microseconds(after - before).count()));
      if (times_us.size() == 1) load = after - start;
      if (times_us.size() == files.size()) call.save(outputs);
    }
  } while (now() < end && times_us.size() < max_calls);
  print_report(summarise(std::move(times_us), busy), load, {}, flags.json);
}

}  // namespace

void bench_model(const RunFlags& flags) {
  if (!flags.requests.empty()) return bench_requests(flags);
  const auto start = std::chrono::steady_clock::now();
  ModelCall call(flags, /*generates_inputs=*/true);
  const Signature& signature = call.function.signature();
  for (const TensorSpec& spec : signature.inputs) {
    if (!call.inputs.contains(spec.name)) call.inputs[spec.name] = placeholder(spec);
  }
  const NamedTensors first = call.function(call.inputs);
  const Microseconds load = std::chrono::steady_clock::now() - start;
  call.save(first);
  if (flags.profile) return print_profile(call, Timeout(flags.seconds), flags.json);

  const Json steps = flags.json && is_stateful(signature) ? first_steps(call, first) : Json();
  print_report(time_calls(call, first, flags), load, steps, flags.json);
}

}  // namespace troupe::cli

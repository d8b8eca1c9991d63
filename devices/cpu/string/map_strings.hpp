#pragma once

#include <string>

#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu {

/// A kernel that writes `function(i, call)` to each element i of its output, which are `Result`s.
template <class Result, class Function>
KernelPtr generate(const Operation& op, Function function) {
  return make_kernel([function = std::move(function),
                      count = op.output().shape.elements()](const KernelCall& call) {
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) call.output<Result>()[i] = function(i, call);
    });
  });
}

/// A kernel that writes `function(text)` for each string of its first input.
template <class Result, class Function>
KernelPtr map_strings(const Operation& op, Function function) {
  return generate<Result>(op,
                          [function = std::move(function)](std::int64_t i, const KernelCall& call) {
                            return function(call.input<std::string>(0)[i]);
                          });
}

}  // namespace troupe::cpu

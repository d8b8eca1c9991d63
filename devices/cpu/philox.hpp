#pragma once

#include "devices/kernel.hpp"
#include "devices/ops/operation.hpp"
#include "devices/ops/philox.hpp"
#include "devices/ops/random.hpp"
#include "devices/ops/random_stream.hpp"

namespace troupe::cpu {

/// Finds where each run of a random op starts.
class RandomSource {
 public:
  explicit RandomSource(const Operation& op);

  /// A stream moves on by `blocks`.
  Philox start(const KernelCall& call, std::uint64_t blocks) const;

 private:
  RandomInputs inputs_;
  DType seed_dtype_;
  std::shared_ptr<const RandomStream> stream_;
};

}  // namespace troupe::cpu

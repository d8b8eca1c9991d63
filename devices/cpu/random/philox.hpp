#pragma once

#include "devices/core/kernel.hpp"
#include "devices/ops/random/philox.hpp"
#include "devices/ops/random/random.hpp"
#include "devices/ops/random/random_stream.hpp"
#include "devices/ops/schema/operation.hpp"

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

#pragma once

#include "devices/core/kernel.hpp"
#include "devices/ops/random/philox.hpp"
#include "devices/ops/random/random.hpp"
#include "devices/ops/random/random_stream.hpp"
#include "devices/ops/schema/operation.hpp"

namespace troupe::cpu {

/// Finds the generator's state for each call of a random op.
class RandomSource {
 public:
  explicit RandomSource(const Operation& op);

  /// Returns the starting state. A stateful op's stream advances by `blocks`.
  Philox start(const KernelCall& call, std::uint64_t blocks) const;

 private:
  RandomInputs inputs_;
  DType seed_dtype_;
  std::shared_ptr<const RandomStream> stream_;
};

}  // namespace troupe::cpu

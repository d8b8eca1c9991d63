#include "devices/cpu/random/philox.hpp"

#include "devices/cpu/support/indices.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {

RandomSource::RandomSource(const Operation& op)
    : inputs_(RandomInputs::of(op.op())),
      seed_dtype_(inputs_.origin == RandomOrigin::seed ? op.dtype(inputs_.first) : DType::invalid),
      stream_(inputs_.origin == RandomOrigin::stream ? RandomStream::of(op.attributes())
                                                     : nullptr) {}

Philox RandomSource::start(const KernelCall& call, std::uint64_t blocks) const {
  if (stream_) return {stream_->seeds()[0], {stream_->reserve(blocks), stream_->seeds()[1]}};
  if (inputs_.origin == RandomOrigin::seed) {
    const auto seed = [&](int i) {
      return static_cast<std::uint64_t>(read_index(call.inputs[inputs_.first], seed_dtype_, i));
    };
    return Philox::seeded(seed(0), seed(1));
  }
  const auto algorithm = static_cast<RandomAlgorithm>(*call.input<std::int32_t>(inputs_.first + 2));
  require(algorithm == RandomAlgorithm::philox || algorithm == RandomAlgorithm::automatic,
          "algorithm {} is not Philox", static_cast<int>(algorithm));
  const auto* counter = call.input<std::uint64_t>(inputs_.first + 1);
  return {*call.input<std::uint64_t>(inputs_.first), {counter[0], counter[1]}};
}

}  // namespace troupe::cpu

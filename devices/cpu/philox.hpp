#pragma once

#include <Random123/philox.h>

#include <bit>

#include "devices/kernel.hpp"
#include "devices/ops/operation.hpp"
#include "devices/ops/random.hpp"
#include "devices/ops/random_stream.hpp"

namespace troupe::cpu {

/// A place in a sequence of random blocks of 128 bits.
struct Philox {
  using Block = std::array<std::uint32_t, 4>;

  /// TensorFlow sets this many blocks aside for each number that it draws.
  static constexpr std::uint64_t blocks_per_number = 256;

  std::uint64_t key = 0;
  std::array<std::uint64_t, 2> counter{};

  Philox after(std::uint64_t blocks) const {
    const std::uint64_t low = counter[0] + blocks;
    return {key, {low, counter[1] + (low < blocks ? 1 : 0)}};
  }

  Block block() const {
    using Generator = r123::Philox4x32;
    return std::bit_cast<Block>(Generator()(std::bit_cast<Generator::ctr_type>(counter),
                                            std::bit_cast<Generator::key_type>(key)));
  }
};

/// The blocks from some place on, a word at a time.
class RandomWords {
 public:
  explicit RandomWords(const Philox& start) : place_(start) {}

  std::uint32_t next() {
    if (used_ == block_.size()) {
      block_ = place_.block();
      place_ = place_.after(1);
      used_ = 0;
    }
    return block_[used_++];
  }

  /// From 0 up to 1: random bits as the mantissa of a number from 1 to 2, less 1.
  template <class Real>
  Real fraction() {
    if constexpr (std::is_same_v<Real, float>) {
      return std::bit_cast<float>((next() & 0x7fffffU) | std::bit_cast<std::uint32_t>(1.0F)) - 1;
    } else {
      const std::uint64_t high = next() & 0xfffffU;
      return std::bit_cast<double>((high << 32U) | next() | std::bit_cast<std::uint64_t>(1.0)) - 1;
    }
  }

 private:
  Philox place_;
  Philox::Block block_{};
  std::size_t used_ = block_.size();
};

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

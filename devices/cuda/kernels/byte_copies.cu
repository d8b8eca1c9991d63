#include <algorithm>
#include <array>

#include "devices/cuda/primitives/launch.cuh"
#include "devices/ops/schema/host_device.hpp"

namespace troupe::cuda {
namespace {

/// Many copies in one launch, with a thread for each word.
struct ByteCopies {
  struct alignas(16) Word {
    std::uint64_t low;
    std::uint64_t high;
  };

  static constexpr int capacity = 32;

  std::array<ByteCopy, capacity> copies;
  /// For each copy, the total words of it and all earlier copies.
  std::array<std::int64_t, capacity> ends;
  int count;

  TROUPE_HOST_DEVICE void operator()(std::int64_t word) const {
    int which = 0;
    for (int step = capacity / 2; step > 0; step /= 2) {
      if (which + step < count && ends[which + step - 1] <= word) which += step;
    }
    const ByteCopy& copy = copies[which];
    const std::size_t index = word - (which > 0 ? ends[which - 1] : 0);
    if (index < copy.bytes / sizeof(Word)) {
      static_cast<Word*>(copy.to)[index] = static_cast<const Word*>(copy.from)[index];
      return;
    }
    for (std::size_t i = index * sizeof(Word); i < copy.bytes; ++i) {
      static_cast<char*>(copy.to)[i] = static_cast<const char*>(copy.from)[i];
    }
  }
};

}  // namespace

void Stream::copy(std::span<const ByteCopy> copies) {
  constexpr std::size_t word_bytes = sizeof(ByteCopies::Word);
  while (!copies.empty()) {
    ByteCopies batch{};
    batch.count = static_cast<int>(std::min<std::size_t>(copies.size(), ByteCopies::capacity));
    std::int64_t words = 0;
    for (int i = 0; i < batch.count; ++i) {
      batch.copies[i] = copies[i];
      words += static_cast<std::int64_t>((copies[i].bytes + word_bytes - 1) / word_bytes);
      batch.ends[i] = words;
    }
    launch(*this, words, batch);
    copies = copies.subspan(batch.count);
  }
}

}  // namespace troupe::cuda

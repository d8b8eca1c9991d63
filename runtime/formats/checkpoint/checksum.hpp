#pragma once

#include <cstddef>
#include <cstdint>

namespace troupe {

/// The CRC-32C of a checkpoint's entry.
class Checksum {
 public:
  Checksum& add(const void* data, std::size_t count);
  /// Rotated and offset, as LevelDB and TensorFlow store it.
  std::uint32_t masked() const;

 private:
  std::uint32_t state_ = ~0U;
};

}  // namespace troupe

#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace troupe {

/// Lays out buffers in one block of memory, so that buffers which are never alive together overlap.
class ArenaLayout {
 public:
  /// Allocates a buffer with Buffer's alignment, and returns its offset.
  std::size_t claim(std::size_t bytes);
  void release(std::size_t offset, std::size_t bytes);

  std::size_t size() const { return size_; }

 private:
  /// The free ranges as offsets and lengths, sorted. Adjacent ranges are merged.
  std::vector<std::pair<std::size_t, std::size_t>> gaps_;
  std::size_t size_ = 0;
};

}  // namespace troupe

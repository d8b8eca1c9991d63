#include "devices/plan/compile/arena.hpp"

#include <algorithm>

#include "messages/core/buffer.hpp"

namespace troupe {
namespace {

std::size_t rounded(std::size_t bytes) {
  return Buffer::aligned_size(std::max<std::size_t>(bytes, 1));
}

}  // namespace

std::size_t ArenaLayout::claim(std::size_t bytes) {
  bytes = rounded(bytes);
  // The lowest gap that fits keeps the hot part of the arena small. A gap at the end can grow.
  const auto gap = std::ranges::find_if(gaps_, [&](const auto& entry) {
    return entry.second >= bytes || entry.first + entry.second == size_;
  });
  std::size_t offset = size_;
  if (gap != gaps_.end()) {
    offset = gap->first;
    if (gap->second > bytes) {
      *gap = {offset + bytes, gap->second - bytes};
    } else {
      gaps_.erase(gap);
    }
  }
  size_ = std::max(size_, offset + bytes);
  return offset;
}

void ArenaLayout::release(std::size_t offset, std::size_t bytes) {
  bytes = rounded(bytes);
  auto gap = std::ranges::lower_bound(gaps_, std::pair(offset, bytes));
  if (gap != gaps_.end() && gap->first == offset + bytes) {
    *gap = {offset, bytes + gap->second};
  } else {
    gap = gaps_.emplace(gap, offset, bytes);
  }
  if (gap == gaps_.begin()) return;
  const auto before = std::prev(gap);
  if (before->first + before->second == offset) {
    before->second += gap->second;
    gaps_.erase(gap);
  }
}

}  // namespace troupe

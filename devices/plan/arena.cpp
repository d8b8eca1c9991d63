#include "devices/plan/arena.hpp"

#include <algorithm>

#include "messages/buffer.hpp"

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
    if (gap->second > bytes) gaps_[offset + bytes] = gap->second - bytes;
    gaps_.erase(gap);
  }
  size_ = std::max(size_, offset + bytes);
  return offset;
}

void ArenaLayout::release(std::size_t offset, std::size_t bytes) {
  bytes = rounded(bytes);
  if (const auto after = gaps_.extract(offset + bytes)) bytes += after.mapped();
  const auto gap = gaps_.emplace(offset, bytes).first;
  if (gap == gaps_.begin()) return;
  const auto before = std::prev(gap);
  if (before->first + before->second == offset) {
    before->second += bytes;
    gaps_.erase(gap);
  }
}

}  // namespace troupe

#include "runtime/formats/checkpoint/checksum.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <bit>

namespace troupe {

Checksum& Checksum::add(const void* data, std::size_t count) {
  constexpr std::size_t max_piece = std::size_t{1} << 30;
  // ISA-L only reads the bytes, despite its signature.
  auto* bytes = static_cast<unsigned char*>(const_cast<void*>(data));
  for (std::size_t done = 0; done < count; done += max_piece) {
    const auto piece = static_cast<int>(std::min(count - done, max_piece));
    state_ = crc32_iscsi(bytes + done, piece, state_);
  }
  return *this;
}

std::uint32_t Checksum::masked() const {
  return std::rotr(~state_, 15) + 0xa282ead8U;
}

}  // namespace troupe

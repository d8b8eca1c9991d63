#pragma once

#include <cstring>
#include <string_view>

#include "messages/codecs/packet_codec.hpp"

namespace troupe::test {

inline std::string to_wire(const Packet& packet) {
  std::string bytes = encode_preamble(packet);
  for (const Tensor& tensor : packet.tensors) {
    if (tensor.dtype() == DType::string) continue;
    bytes.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  return bytes;
}

/// The complete packets in `bytes`, which are read `read_size` bytes at a time.
inline std::vector<Packet> read_packets(std::string_view bytes, MemoryBudget::Ptr budget = nullptr,
                                        std::size_t read_size = SIZE_MAX) {
  PacketReader reader(std::move(budget));
  std::vector<Packet> packets;
  while (!bytes.empty()) {
    const std::size_t count = std::min({bytes.size(), read_size, reader.next_buffer().size()});
    std::memcpy(reader.next_buffer().data(), bytes.data(), count);
    bytes.remove_prefix(count);
    if (auto packet = reader.advance(count)) packets.push_back(std::move(*packet));
  }
  return packets;
}

}  // namespace troupe::test

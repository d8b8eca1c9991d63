#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <optional>
#include <string_view>

namespace troupe {

/// Removes a varint from the front of `bytes`. TensorFlow stores the lengths of strings this way.
inline std::optional<std::uint32_t> take_varint(std::string_view& bytes) {
  constexpr std::size_t max_bytes = 5;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                               static_cast<int>(std::min(bytes.size(), max_bytes)));
  std::uint32_t value = 0;
  if (!input.ReadVarint32(&value)) return {};
  bytes.remove_prefix(input.CurrentPosition());
  return value;
}

}  // namespace troupe

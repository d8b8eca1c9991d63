#pragma once

#include <string>

#include "messages/codecs/proto_fields.hpp"
#include "runtime/formats/checkpoint/checksum.hpp"

namespace troupe::test {

/// `data` as a record of a TFRecord file.
inline std::string framed_record(std::string_view data) {
  const auto checked = [](std::string_view bytes) {
    const std::uint32_t checksum = Checksum().add(bytes.data(), bytes.size()).masked();
    return std::string(bytes).append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  };
  const std::uint64_t size = data.size();
  return checked({reinterpret_cast<const char*>(&size), sizeof size}) + checked(data);
}

/// A tf.Example whose feature "x" is a list of bytes (1), floats (2) or integers (3).
inline std::string example_with(int kind, std::string_view packed_values) {
  const auto field = [](int number, std::string_view bytes) {
    std::string message;
    append_field(message, number, bytes);
    return message;
  };
  return field(1, field(1, field(1, "x") + field(2, field(kind, field(1, packed_values)))));
}

}  // namespace troupe::test

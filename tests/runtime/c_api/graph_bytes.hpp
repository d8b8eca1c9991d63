#pragma once

#include <string>

#include "tensorflow/c/c_api.h"

namespace troupe::test {

/// A field of a protocol buffer that holds bytes.
inline std::string bytes_field(int number, const std::string& bytes) {
  std::string field(1, static_cast<char>((number * 8) + 2));
  std::size_t length = bytes.size();
  for (; length >= 128; length /= 128) field += static_cast<char>((length % 128) + 128);
  return field + static_cast<char>(length) + bytes;
}

inline std::string dtype_field(const std::string& name, TF_DataType dtype) {
  return bytes_field(5, bytes_field(1, name) + bytes_field(2, {0x30, static_cast<char>(dtype)}));
}

/// A GraphDef of one node. GraphDefs can be concatenated.
inline std::string node_def(const std::string& name, const std::string& op,
                            const std::string& rest = "") {
  return bytes_field(1, bytes_field(1, name) + bytes_field(2, op) + rest);
}

}  // namespace troupe::test

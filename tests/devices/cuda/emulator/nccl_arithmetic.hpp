#pragma once

#include <nccl.h>

#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

// The emulated NCCL's reductions.
namespace troupe::emulator {

/// Calls `body` with a value of the type that is stored, and one of the type that computes.
template <class Body>
auto visit_nccl_type(ncclDataType_t type, const Body& body) {
  switch (type) {
    case ncclInt8: return body(std::int8_t{}, std::int64_t{});
    case ncclUint8: return body(std::uint8_t{}, std::uint64_t{});
    case ncclInt32: return body(std::int32_t{}, std::int64_t{});
    case ncclUint32: return body(std::uint32_t{}, std::uint64_t{});
    case ncclInt64: return body(std::int64_t{}, std::int64_t{});
    case ncclUint64: return body(std::uint64_t{}, std::uint64_t{});
    case ncclFloat16: return body(__half{}, float{});
    case ncclBfloat16: return body(__nv_bfloat16{}, float{});
    case ncclFloat32: return body(float{}, float{});
    case ncclFloat64: return body(double{}, double{});
    default: throw std::invalid_argument("emulated NCCL: an unknown type");
  }
}

inline std::size_t width_of(ncclDataType_t type) {
  return visit_nccl_type(type, [](auto stored, auto) { return sizeof stored; });
}

/// Like NCCL's, its minimum and maximum may lose a NaN.
template <class T>
T merged(ncclRedOp_t op, T a, T b) {
  if (op == ncclMax) return a < b ? b : a;
  if (op == ncclMin) return b < a ? b : a;
  return op == ncclProd ? a * b : a + b;
}

inline std::string reduce(const std::vector<std::string>& parts, ncclDataType_t type,
                          ncclRedOp_t op) {
  return visit_nccl_type(type, [&]<class Stored, class T>(Stored element, T) {
    std::string result = parts[0];
    const auto read = [&](const std::string& part, std::size_t at) {
      std::memcpy(static_cast<void*>(&element), &part[at], sizeof element);
      return static_cast<T>(element);
    };
    for (std::size_t at = 0; at < result.size(); at += sizeof element) {
      T total = read(parts[0], at);
      for (std::size_t i = 1; i < parts.size(); ++i) total = merged(op, total, read(parts[i], at));
      element = static_cast<Stored>(op == ncclAvg ? total / static_cast<T>(parts.size()) : total);
      std::memcpy(&result[at], &element, sizeof element);
    }
    return result;
  });
}

}  // namespace troupe::emulator

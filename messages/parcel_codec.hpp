#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "messages/parcel.hpp"

// How a parcel is written on a link.
namespace troupe {

/// Everything of `parcel` except the bytes of its numeric tensors, which follow it on the wire.
std::string encode_header(const Parcel& parcel);

/// A parcel whose numeric tensors are allocated but not yet written.
struct IncomingParcel {
  Parcel parcel;
  std::vector<std::span<std::byte>> unwritten;
};

/// Throws, before allocating, if the tensors take more than `max_bytes`.
IncomingParcel decode_header(std::string_view header, std::size_t max_bytes);

}  // namespace troupe

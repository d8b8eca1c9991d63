#pragma once

#include <cstring>
#include <string_view>

#include "messages/parcel_codec.hpp"

namespace troupe::test {

inline std::string to_wire(const Parcel& parcel) {
  std::string bytes = encode_header(parcel);
  for (const Tensor& tensor : parcel.tensors) {
    if (tensor.dtype() == DType::string) continue;
    bytes.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  return bytes;
}

/// The complete parcels in `bytes`, which are read `piece` at a time.
inline std::vector<Parcel> read_parcels(std::string_view bytes, MemoryBudget::Ptr budget = nullptr,
                                        std::size_t piece = SIZE_MAX) {
  ParcelReader reader(std::move(budget));
  std::vector<Parcel> parcels;
  while (!bytes.empty()) {
    const std::size_t count = std::min({bytes.size(), piece, reader.room().size()});
    std::memcpy(reader.room().data(), bytes.data(), count);
    bytes.remove_prefix(count);
    if (auto parcel = reader.advance(count)) parcels.push_back(std::move(*parcel));
  }
  return parcels;
}

}  // namespace troupe::test

#include "messages/parcel_codec.hpp"

#include <utility>

#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"
#include "troupe_parcel.pb.h"

namespace troupe {

std::string encode_header(const Parcel& parcel) {
  schema::ParcelHeader header;
  header.set_key(parcel.key);
  header.set_note(parcel.note);
  for (const Tensor& tensor : parcel.tensors) {
    if (tensor.dtype() == DType::string) {
      encode_tensor(tensor, *header.add_tensors());
    } else {
      encode_type(type_of(tensor), *header.add_tensors());
    }
  }
  return header.SerializeAsString();
}

IncomingParcel decode_header(std::string_view header, std::size_t max_bytes) {
  schema::ParcelHeader decoded;
  parse_message(header, decoded, "a parcel's header");
  IncomingParcel incoming{.parcel = {decoded.key(), std::move(*decoded.mutable_note())}};
  std::size_t total = 0;
  for (const schema::Tensor& entry : decoded.tensors()) {
    const TensorType type = decode_type(entry);
    total += type.byte_size();
    if (total > max_bytes) fail(Code::resource_exhausted, "a parcel exceeds {} bytes", max_bytes);
    const auto remember = [&](void* memory) {
      incoming.unwritten.emplace_back(static_cast<std::byte*>(memory), type.byte_size());
    };
    incoming.parcel.tensors.push_back(type.dtype == DType::string
                                          ? decode_tensor(entry)
                                          : Tensor::build(type.dtype, type.shape, remember));
  }
  return incoming;
}

}  // namespace troupe

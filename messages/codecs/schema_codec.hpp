#pragma once

#include "messages/core/buffer.hpp"
#include "troupe/attributes.hpp"
#include "troupe_graph.pb.h"

// Conversions between Troupe's types and their schemas. Decoding checks what it reads.
namespace troupe {

using EncodedAttributes = google::protobuf::Map<std::string, schema::Attribute>;

PartialShape decode_partial_shape(const schema::Shape& encoded);
Shape decode_shape(const schema::Shape& encoded);
TensorType decode_type(const schema::Tensor& encoded);
/// The bytes of the copies of a string tensor's last value, which is repeated to fill the shape.
/// SIZE_MAX if that overflows.
std::size_t repeated_string_bytes(const schema::Tensor& encoded);
Tensor decode_tensor(const schema::Tensor& encoded);
Attribute decode_attribute(const schema::Attribute& encoded);
/// Leaves out TensorFlow's private attributes, whose names start with an underscore.
Attributes decode_attributes(const EncodedAttributes& encoded);

void encode_type(const TensorType& type, schema::Tensor& encoded);
void encode_tensor(const Tensor& tensor, schema::Tensor& encoded);
void encode_attribute(const Attribute& attribute, schema::Attribute& encoded);
void encode_attributes(const Attributes& attributes, EncodedAttributes& encoded);

/// Null if the node has no such attribute.
const schema::Attribute* attribute_of(const schema::Node& node, const std::string& name);
/// Writes maps in the order of their keys, so that equal messages give equal bytes.
std::string canonical_bytes(const google::protobuf::MessageLite& message);

/// Parses without protobuf's own logging to stderr. Throws DataLoss, naming `what`.
void parse_message(std::string_view bytes, google::protobuf::MessageLite& message,
                   std::string_view what);

}  // namespace troupe

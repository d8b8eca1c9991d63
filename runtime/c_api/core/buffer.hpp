#pragma once

#include <google/protobuf/message_lite.h>

#include <string_view>

#include "tensorflow/c/tf_buffer.h"

namespace troupe::c_api {

/// Throws InvalidArgument, naming `what`, unless the bytes are such a message.
void parse_argument(const void* bytes, std::size_t length, google::protobuf::MessageLite& message,
                    std::string_view what);

/// Serialises `message` into a caller's buffer. Throws InvalidArgument unless that is empty.
void fill_buffer(const google::protobuf::MessageLite& message, TF_Buffer* buffer);
/// Serialises `message` into a buffer that the caller will own.
TF_Buffer* new_buffer(const google::protobuf::MessageLite& message);

}  // namespace troupe::c_api

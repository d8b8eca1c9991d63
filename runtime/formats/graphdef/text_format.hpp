#pragma once

#include <google/protobuf/message_lite.h>

#include <string_view>

namespace troupe {

/// Whether a model's file is text rather than binary.
bool is_text(std::string_view bytes);

/// Fills one of Troupe's messages from the text form of its counterpart in TensorFlow, skipping the
/// fields that it lacks. Throws DataLoss, naming line and column.
void parse_text(std::string_view text, google::protobuf::MessageLite& message);

}  // namespace troupe

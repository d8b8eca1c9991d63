#pragma once

#include <string_view>

#include "troupe/run_metadata.hpp"

// How a node tells its client what it has recorded.
namespace troupe {

namespace schema {
class Metadata;
}  // namespace schema

void encode_metadata(const RunMetadata& metadata, schema::Metadata& encoded);
/// With the devices as those of `task`, and the times on this process's clock.
RunMetadata decode_metadata(const schema::Metadata& encoded, std::string_view task);

}  // namespace troupe

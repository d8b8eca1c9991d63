#pragma once

#include <string_view>

#include "messages/support/clock_offset.hpp"
#include "troupe/run_metadata.hpp"

// How a node tells its client what it has recorded.
namespace troupe {

namespace schema {
class Metadata;
}  // namespace schema

/// `begun` is when the node began to handle the request, to which it responds now.
void encode_metadata(const RunMetadata& metadata, std::chrono::steady_clock::time_point begun,
                     schema::Metadata& encoded);

/// A request that has just been answered, as its client knows it.
struct RoundTrip {
  std::string_view task;
  std::chrono::steady_clock::time_point sent;
  ClockOffset& offset;
};

/// With the devices as those of the task, and the times on this process's clock. It adds the
/// request and the response themselves, as transfers.
RunMetadata decode_metadata(const schema::Metadata& encoded, const RoundTrip& trip);

}  // namespace troupe

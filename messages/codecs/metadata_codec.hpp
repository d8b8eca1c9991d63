#pragma once

#include <string_view>

#include "messages/support/clock_offset.hpp"
#include "troupe/run_metadata.hpp"

// How a node sends its RunMetadata to its client.
namespace troupe {

namespace schema {
class Metadata;
}  // namespace schema

/// `begun` is when the node began to handle the request, to which it responds now.
void encode_metadata(const RunMetadata& metadata, std::chrono::steady_clock::time_point begun,
                     schema::Metadata& encoded);

/// What the client knows of a request whose response has just arrived.
struct RoundTrip {
  std::string_view task;
  std::chrono::steady_clock::time_point sent;
  ClockOffset& offset;
};

/// Gives the devices the task's name, and converts the times to this process's clock. It adds the
/// request and the response themselves, as transfers.
RunMetadata decode_metadata(const schema::Metadata& encoded, const RoundTrip& trip);

}  // namespace troupe

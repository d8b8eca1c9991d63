#include "messages/codecs/metadata_codec.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "messages/core/device_name.hpp"
#include "messages/support/fail.hpp"
#include "troupe_rpc.pb.h"

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;
using Activity = RunMetadata::Activity;

std::int64_t encode_time(Clock::time_point time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

/// The duration is clamped, so that no sum of a peer's numbers overflows.
std::chrono::nanoseconds decode_duration(std::int64_t nanoseconds) {
  return std::chrono::nanoseconds(std::clamp<std::int64_t>(nanoseconds, 0, std::int64_t{1} << 60));
}

Clock::time_point decode_time(std::int64_t nanoseconds) {
  return Clock::time_point(decode_duration(nanoseconds));
}

void add_transfer(Activity send, const std::string& destination, RunMetadata& metadata) {
  send.kind = Activity::Kind::send;
  send.key = fmt::format("{};{};{}", send.device, destination, encode_time(send.start));
  metadata.activities.push_back(send);
  send.kind = Activity::Kind::receive;
  send.device = destination;
  metadata.activities.push_back(std::move(send));
}

void encode_nodes(const RunMetadata::Nodes& nodes, schema::Metadata::Nodes& encoded) {
  for (const auto& [name, op, inputs] : nodes) {
    schema::Metadata::Nodes::Node& entry = *encoded.add_nodes();
    entry.set_name(name);
    entry.set_op(op);
    for (const std::string& input : inputs) entry.add_inputs(input);
  }
}

RunMetadata::Nodes decode_nodes(const schema::Metadata::Nodes& encoded) {
  RunMetadata::Nodes nodes;
  for (const auto& entry : encoded.nodes()) {
    nodes.push_back({entry.name(), entry.op(), {entry.inputs().begin(), entry.inputs().end()}});
  }
  return nodes;
}

}  // namespace

void encode_metadata(const RunMetadata& metadata, Clock::time_point begun,
                     schema::Metadata& encoded) {
  for (const RunMetadata::Graphs& graphs : metadata.graphs) {
    schema::Metadata::Graphs& entry = *encoded.add_graphs();
    entry.set_function(graphs.function);
    encode_nodes(graphs.original, *entry.mutable_original());
    encode_nodes(graphs.optimised, *entry.mutable_optimised());
    for (const auto& [device, nodes] : graphs.partitions) {
      encode_nodes(nodes, (*entry.mutable_partitions())[device]);
    }
  }
  for (const RunMetadata::NodeStats& stats : metadata.node_stats) {
    schema::Metadata::NodeStats& entry = *encoded.add_node_stats();
    entry.set_node(stats.node);
    entry.set_op(stats.op);
    entry.set_device(stats.device);
    entry.set_start_ns(encode_time(stats.start));
    entry.set_duration_ns(stats.duration.count());
  }
  for (const Activity& activity : metadata.activities) {
    schema::Metadata::Activity& entry = *encoded.add_activities();
    entry.set_kind(static_cast<std::uint32_t>(activity.kind));
    entry.set_name(activity.name);
    entry.set_device(activity.device);
    entry.set_key(activity.key);
    entry.set_bytes(activity.bytes);
    entry.set_start_ns(encode_time(activity.start));
    entry.set_duration_ns(activity.duration.count());
  }
  encoded.set_dropped(metadata.dropped);
  encoded.set_begun_ns(encode_time(begun));
  encoded.set_responded_ns(encode_time(Clock::now()));
}

RunMetadata decode_metadata(const schema::Metadata& encoded, const RoundTrip& trip) {
  const Clock::time_point now = Clock::now();
  const auto rename = [&](const std::string& device) {
    return full_name_on(trip.task, DeviceName::parse(device));
  };
  RunMetadata metadata{.dropped = encoded.dropped()};
  for (const auto& entry : encoded.graphs()) {
    RunMetadata::Graphs graphs{entry.function(), decode_nodes(entry.original()),
                               decode_nodes(entry.optimised())};
    for (const auto& [device, nodes] : entry.partitions()) {
      graphs.partitions[rename(device)] = decode_nodes(nodes);
    }
    metadata.graphs.push_back(std::move(graphs));
  }
  const Clock::time_point begun = decode_time(encoded.begun_ns());
  const Clock::time_point responded = decode_time(encoded.responded_ns());
  const Clock::duration offset = trip.offset.refine(trip.sent - begun, now - responded);
  for (const auto& entry : encoded.node_stats()) {
    metadata.node_stats.push_back({entry.node(), entry.op(), rename(entry.device()),
                                   decode_time(entry.start_ns()) + offset,
                                   decode_duration(entry.duration_ns())});
  }
  for (const auto& entry : encoded.activities()) {
    require(entry.kind() <= static_cast<std::uint32_t>(Activity::Kind::collective),
            "{} is no kind of activity", entry.kind());
    metadata.activities.push_back({static_cast<Activity::Kind>(entry.kind()), entry.name(),
                                   rename(entry.device()), entry.key(), entry.bytes(),
                                   decode_time(entry.start_ns()) + offset,
                                   decode_duration(entry.duration_ns())});
  }
  const DeviceName host{.type = "CPU", .index = 0};
  const std::string here = full_name_on(local_task, host);
  const std::string there = full_name_on(trip.task, host);
  add_transfer({.name = "request",
                .device = here,
                .start = trip.sent,
                .duration = begun + offset - trip.sent},
               there, metadata);
  add_transfer({.name = "response",
                .device = there,
                .start = responded + offset,
                .duration = now - responded - offset},
               here, metadata);
  return metadata;
}

}  // namespace troupe

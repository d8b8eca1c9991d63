#include "messages/metadata_codec.hpp"

#include <algorithm>

#include "messages/device_name.hpp"
#include "troupe_orders.pb.h"

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;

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

void encode_metadata(const RunMetadata& metadata, schema::Metadata& encoded) {
  for (const RunMetadata::Graphs& graphs : metadata.graphs) {
    schema::Metadata::Graphs& entry = *encoded.add_graphs();
    entry.set_function(graphs.function);
    encode_nodes(graphs.original, *entry.mutable_original());
    encode_nodes(graphs.optimised, *entry.mutable_optimised());
    for (const auto& [device, nodes] : graphs.partitions) {
      encode_nodes(nodes, (*entry.mutable_partitions())[device]);
    }
  }
  const Clock::time_point now = Clock::now();
  for (const RunMetadata::NodeStats& stats : metadata.node_stats) {
    schema::Metadata::NodeStats& entry = *encoded.add_node_stats();
    entry.set_node(stats.node);
    entry.set_op(stats.op);
    entry.set_device(stats.device);
    entry.set_age_ns(std::chrono::nanoseconds(now - stats.start).count());
    entry.set_duration_ns(stats.duration.count());
  }
}

RunMetadata decode_metadata(const schema::Metadata& encoded, std::string_view task) {
  const auto rename = [&](const std::string& device) {
    return full_name_on(task, DeviceName::parse(device));
  };
  RunMetadata metadata;
  for (const auto& entry : encoded.graphs()) {
    RunMetadata::Graphs graphs{entry.function(), decode_nodes(entry.original()),
                               decode_nodes(entry.optimised())};
    for (const auto& [device, nodes] : entry.partitions()) {
      graphs.partitions[rename(device)] = decode_nodes(nodes);
    }
    metadata.graphs.push_back(std::move(graphs));
  }
  const Clock::time_point now = Clock::now();
  for (const auto& entry : encoded.node_stats()) {
    const std::chrono::nanoseconds age(std::max<std::int64_t>(entry.age_ns(), 0));
    metadata.node_stats.push_back({entry.node(), entry.op(), rename(entry.device()), now - age,
                                   std::chrono::nanoseconds(entry.duration_ns())});
  }
  return metadata;
}

}  // namespace troupe

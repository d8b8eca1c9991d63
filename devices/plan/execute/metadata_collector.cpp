#include "devices/plan/execute/metadata_collector.hpp"

#include <utility>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

template <class Entry>
void append(std::vector<Entry>& list, Entry entry, std::size_t bound, std::size_t& dropped) {
  if (list.size() < bound) return list.push_back(std::move(entry));
  ++dropped;
}

}  // namespace

void MetadataCollector::add_graphs_of(const Program& program) {
  if (!program.graphs || program.are_graphs_taken.exchange(true)) return;
  const std::scoped_lock lock(mutex_);
  append(metadata_.graphs, *program.graphs, max_graphs, metadata_.dropped);
}

void MetadataCollector::add(RunMetadata::NodeStats stats) {
  const std::scoped_lock lock(mutex_);
  append(metadata_.node_stats, std::move(stats), max_spans, metadata_.dropped);
}

void MetadataCollector::add(RunMetadata::Activity activity) {
  const std::scoped_lock lock(mutex_);
  append(metadata_.activities, std::move(activity), max_spans, metadata_.dropped);
}

void MetadataCollector::add(RunMetadata other) {
  for (RunMetadata::NodeStats& stats : other.node_stats) add(std::move(stats));
  for (RunMetadata::Activity& activity : other.activities) add(std::move(activity));
  const std::scoped_lock lock(mutex_);
  metadata_.addresses.merge(other.addresses);
  metadata_.dropped += other.dropped;
  for (RunMetadata::Graphs& graphs : other.graphs) {
    append(metadata_.graphs, std::move(graphs), max_graphs, metadata_.dropped);
  }
}

RunMetadata MetadataCollector::metadata() const {
  const std::scoped_lock lock(mutex_);
  return metadata_;
}

RunMetadata MetadataCollector::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(metadata_, {});
}

}  // namespace troupe

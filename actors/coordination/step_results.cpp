#include "actors/coordination/step_results.hpp"

#include "actors/training/share.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/codecs/metadata_codec.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/core/device_name.hpp"
#include "messages/support/fail.hpp"
#include "troupe_rpc.pb.h"

namespace troupe {
namespace {

void add_metadata(const job::StepDone& result, JobWorker& worker, RunMetadata& all) {
  schema::Metadata encoded;
  parse_message(result.metadata, encoded, "a step's metadata");
  const TimePoint sent{
      std::chrono::nanoseconds(std::clamp<std::int64_t>(result.permitted_ns, 0, INT64_MAX / 2))};
  RunMetadata theirs = decode_metadata(encoded, {worker.task(), sent, worker.clock});
  if (!worker.address.empty()) theirs.addresses[full_name_on(worker.task(), {})] = worker.address;
  MetadataCollector both;
  both.add(std::move(all));
  both.add(std::move(theirs));
  all = both.take();
}

}  // namespace

void StepResults::add(job::StepDone result, JobWorker& worker) {
  require(result.rank >= 0 && result.rank < result.size &&
              std::cmp_less_equal(result.size, Roster::max_workers) && result.batch_rows > 0,
          "rank {} is outside a group of {}", result.rank, result.size);
  Entry& entry = steps_[result.version.step];
  if (entry.version < result.version) {
    entry.version = result.version;
    entry.step.number = result.version.step;
    entry.step.shares.clear();
    entry.has_answered.assign(result.size, false);
    entry.answers = 0;
    for (int rank = 0; rank < result.size; ++rank) {
      entry.step.shares.push_back({share_of(result.batch_rows, rank, result.size).rows});
    }
  }
  if (entry.version == result.version && !entry.has_answered.at(result.rank)) {
    entry.has_answered[result.rank] = true;
    ++entry.answers;
    entry.step.shares[result.rank].outputs = std::move(result.tensors);
    if (!result.metadata.empty()) add_metadata(result, worker, entry.step.metadata);
  }
  // Workers that have long been away repeat steps that nobody will ask for.
  if (std::ssize(steps_) > 2 * job::kept_results) steps_.erase(steps_.begin());
}

bool StepResults::is_complete(const StateVersion& version) const {
  const auto found = steps_.find(version.step);
  return found != steps_.end() && found->second.version == version &&
         found->second.answers == found->second.has_answered.size();
}

std::optional<std::int64_t> StepResults::first_step() const {
  if (steps_.empty()) return {};
  return steps_.begin()->first;
}

TrainingStep StepResults::take(std::int64_t step) {
  steps_.erase(steps_.begin(), steps_.lower_bound(step));
  const auto entry = steps_.extract(step);
  return entry ? std::move(entry.mapped().step) : TrainingStep{step};
}

}  // namespace troupe

#pragma once

#include <optional>

#include "actors/coordination/roster.hpp"

namespace troupe {

/// The members' results of the steps that have not been reported yet.
class StepResults {
 public:
  /// If a step has been taken in several epochs, the latest counts. Throws if it is malformed.
  void add(job::StepDone result, JobWorker& worker);
  /// Whether all members have committed that version.
  bool is_complete(const StateVersion& version) const;
  std::optional<std::int64_t> first_step() const;
  /// Also drops the results of earlier steps.
  TrainingStep take(std::int64_t step);
  void clear() { steps_.clear(); }

 private:
  struct Entry {
    StateVersion version;
    TrainingStep step;
    std::vector<bool> has_answered;
    std::size_t answers = 0;
  };

  std::map<std::int64_t, Entry> steps_;
};

}  // namespace troupe

#pragma once

#include <optional>

#include "actors/training/share.hpp"
#include "messages/protocols/job_messages.hpp"

namespace troupe {

/// The steps that a trainer may take next in one epoch, with their rows.
class StepInputs {
 public:
  /// How many steps ahead a trainer reads its own rows.
  static constexpr std::int64_t read_ahead = 4;
  /// Well above what a coordinator permits.
  static constexpr std::size_t max_steps = 64;

  struct Step {
    Share share{};
    /// Why the rows could not be read.
    Status status;
    std::optional<TensorsByName> rows;
    /// When the coordinator sent the permit, by its clock, and when that came.
    std::int64_t sent_ns = 0;
    std::optional<TimePoint> permitted_at;
  };

  struct Read {
    std::int64_t step = 0;
    Share share;
  };

  /// `applied` is the step that the replica has.
  StepInputs(const job::Begin& begin, std::int64_t applied);

  const job::Begin& epoch() const { return begin_; }
  void permit(job::Permit permit, TimePoint now);
  /// The next rows to read, if any are due. They go to `supply`.
  std::optional<Read> next_read();
  void supply(std::int64_t step, RowsRead read);

  /// Whether the next step is permitted, and has its rows or the failure to read them.
  bool is_ready() const;
  /// Since when only its rows have been missing, if they are.
  std::optional<TimePoint> awaits_rows_since() const;
  Step take();

 private:
  job::Begin begin_;
  std::int64_t taken_;
  std::int64_t read_;
  std::map<std::int64_t, Step> steps_;
};

}  // namespace troupe

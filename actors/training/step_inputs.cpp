#include "actors/training/step_inputs.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

StepInputs::StepInputs(const job::Begin& begin, std::int64_t applied)
    : begin_(begin), taken_(applied), read_(applied) {
  require(begin.rank >= 0 && begin.rank < begin.size && begin.batch_rows >= 0,
          "rank {} is outside a group of {}", begin.rank, begin.size);
}

void StepInputs::permit(job::Permit permit, TimePoint now) {
  require(permit.step > taken_ && permit.batch_rows > 0 && steps_.size() < max_steps,
          "step {} cannot follow step {}", permit.step, taken_);
  Step& step = steps_[permit.step];
  step.share = share_of(permit.batch_rows, begin_.rank, begin_.size);
  step.sent_ns = permit.sent_ns;
  step.permitted_at = now;
  if (begin_.batch_rows == 0) step.rows = std::move(permit.tensors);
}

std::optional<StepInputs::Read> StepInputs::next_read() {
  if (begin_.batch_rows == 0 || read_ >= taken_ + read_ahead) return {};
  return Read{++read_, share_of(begin_.batch_rows, begin_.rank, begin_.size)};
}

void StepInputs::supply(std::int64_t step, RowsRead read) {
  steps_[step].status = std::move(read.status);
  steps_[step].rows = std::move(read.rows);
}

bool StepInputs::is_ready() const {
  const auto next = steps_.find(taken_ + 1);
  return next != steps_.end() && next->second.permitted_at && next->second.rows;
}

std::optional<TimePoint> StepInputs::awaits_rows_since() const {
  const auto next = steps_.find(taken_ + 1);
  return next != steps_.end() && !next->second.rows ? next->second.permitted_at : std::nullopt;
}

StepInputs::Step StepInputs::take() {
  return std::move(steps_.extract(++taken_).mapped());
}

}  // namespace troupe

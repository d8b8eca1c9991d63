#include "actors/collectives/stall_reports.hpp"

#include <fmt/format.h>

namespace troupe {

bool PendingStallReports::open(ReportBuilderPtr builder, std::uint64_t epoch,
                               Epoch::Outstanding collective, TimePoint now) {
  PendingReport pending{std::move(builder), epoch, std::move(collective), now + query_timeout};
  if (const std::optional<int> peer = pending.collective.peer) {
    report(pending, {&*peer, 1}, {});
  } else if (pending.collective.age < min_age || open_.size() == max_open) {
    report(pending, {}, {});
  } else {
    open_.push_back(std::move(pending));
    return true;
  }
  return false;
}

void PendingStallReports::close(std::uint64_t epoch, Epoch::Id id, std::span<const int> stragglers,
                                const std::string& names) {
  std::erase_if(open_, [&](const PendingReport& pending) {
    if (pending.epoch != epoch || pending.collective.id != id) return false;
    report(pending, stragglers, names);
    return true;
  });
}

std::optional<TimePoint> PendingStallReports::close_overdue(TimePoint now) {
  while (!open_.empty() && open_.front().due <= now) {
    report(open_.front(), {}, {});
    open_.erase(open_.begin());
  }
  if (open_.empty()) return {};
  return open_.front().due;
}

void PendingStallReports::report(const PendingReport& pending, std::span<const int> stragglers,
                                 const std::string& names) const {
  std::string missing = "it has not completed";
  if (stragglers.size() == 1) missing = fmt::format("rank {} has not arrived", stragglers[0]);
  if (stragglers.size() > 1)
    missing = fmt::format("ranks {} have not arrived", fmt::join(stragglers, ", "));
  const Epoch::Outstanding& collective = pending.collective;
  pending.builder->add_wait(
      member_, {fmt::format("{}, epoch {}: {}", collective.name, pending.epoch, missing),
                collective.age, names});
}

}  // namespace troupe

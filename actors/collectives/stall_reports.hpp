#pragma once

#include <optional>
#include <span>
#include <vector>

#include "actors/collectives/epoch.hpp"
#include "actors/introspection/report_builder.hpp"

namespace troupe {

/// The introspection reports that a member delays while its coordinator finds the stragglers.
class PendingStallReports {
 public:
  static constexpr std::size_t max_open = 16;
  /// A younger collective does not count as stalled.
  static constexpr std::chrono::milliseconds min_age{100};
  /// How long the coordinator may take.
  static constexpr std::chrono::milliseconds query_timeout{500};

  explicit PendingStallReports(std::uint64_t member) : member_(member) {}

  /// True if the caller must ask the coordinator, and call `close_overdue` after `query_timeout`.
  bool open(ReportBuilderPtr builder, std::uint64_t epoch, Epoch::Outstanding collective,
            TimePoint now);
  void close(std::uint64_t epoch, Epoch::Id id, std::span<const int> stragglers,
             const std::string& names);
  /// Returns when it is due again.
  std::optional<TimePoint> close_overdue(TimePoint now);

 private:
  struct PendingReport {
    ReportBuilderPtr builder;
    std::uint64_t epoch = 0;
    Epoch::Outstanding collective;
    TimePoint due;
  };

  void report(const PendingReport& pending, std::span<const int> stragglers,
              const std::string& names) const;

  std::uint64_t member_;
  std::vector<PendingReport> open_;
};

}  // namespace troupe

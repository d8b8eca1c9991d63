#pragma once

#include <optional>
#include <span>
#include <vector>

#include "actors/census.hpp"
#include "actors/collectives/epoch.hpp"

namespace troupe {

/// The surveys that a member holds up while its coordinator finds out who is absent.
class Hearings {
 public:
  static constexpr std::size_t max_open = 16;
  /// A collective that is younger is just under way.
  static constexpr std::chrono::milliseconds min_age{100};
  /// How long the coordinator may take.
  static constexpr std::chrono::milliseconds patience{500};

  explicit Hearings(std::uint64_t member) : member_(member) {}

  /// True if the coordinator is to be asked, and `close_overdue` called after `patience`.
  bool open(CensusPtr census, std::uint64_t epoch, Epoch::Overdue collective, Deadline now);
  void close(std::uint64_t epoch, Epoch::Id id, std::span<const int> absent,
             const std::string& names);
  /// Returns when it is due again.
  std::optional<Deadline> close_overdue(Deadline now);

 private:
  struct Hearing {
    CensusPtr census;
    std::uint64_t epoch = 0;
    Epoch::Overdue collective;
    Deadline due;
  };

  void report(const Hearing& hearing, std::span<const int> absent, const std::string& names) const;

  std::uint64_t member_;
  std::vector<Hearing> open_;
};

}  // namespace troupe

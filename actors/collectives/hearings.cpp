#include "actors/collectives/hearings.hpp"

#include <fmt/format.h>

namespace troupe {

bool Hearings::open(CensusPtr census, std::uint64_t epoch, Epoch::Overdue collective,
                    Deadline now) {
  Hearing hearing{std::move(census), epoch, std::move(collective), now + patience};
  if (const std::optional<int> peer = hearing.collective.peer) {
    report(hearing, {&*peer, 1}, {});
  } else if (hearing.collective.age < min_age || open_.size() == max_open) {
    report(hearing, {}, {});
  } else {
    open_.push_back(std::move(hearing));
    return true;
  }
  return false;
}

void Hearings::close(std::uint64_t epoch, Epoch::Id id, std::span<const int> absent,
                     const std::string& names) {
  std::erase_if(open_, [&](const Hearing& hearing) {
    if (hearing.epoch != epoch || hearing.collective.id != id) return false;
    report(hearing, absent, names);
    return true;
  });
}

std::optional<Deadline> Hearings::close_overdue(Deadline now) {
  while (!open_.empty() && open_.front().due <= now) {
    report(open_.front(), {}, {});
    open_.erase(open_.begin());
  }
  if (open_.empty()) return {};
  return open_.front().due;
}

void Hearings::report(const Hearing& hearing, std::span<const int> absent,
                      const std::string& names) const {
  std::string missing = "it has not completed";
  if (absent.size() == 1) missing = fmt::format("rank {} has not arrived", absent[0]);
  if (absent.size() > 1)
    missing = fmt::format("ranks {} have not arrived", fmt::join(absent, ", "));
  const Epoch::Overdue& collective = hearing.collective;
  hearing.census->add_wait(
      member_, {fmt::format("{}, epoch {}: {}", collective.name, hearing.epoch, missing),
                collective.age, names});
}

}  // namespace troupe

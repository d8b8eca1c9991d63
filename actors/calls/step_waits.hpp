#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "devices/ops/communication/transfer.hpp"
#include "messages/support/runner.hpp"
#include "troupe/node_report.hpp"

namespace troupe {

/// What the partitions of a step wait for. A device reports those that wait for its threads itself.
class StepWaits {
 public:
  /// Stands for all partitions.
  static constexpr int whole_call = -1;

  enum class Cause : std::uint8_t { write_lock, value, collective, accelerator, commit };

  struct Wait {
    Cause cause;
    TimePoint since;
    /// The key and the rendezvous of a value.
    std::string key;
    RendezvousScope scope = RendezvousScope::local;
  };

  void begin(int partition, Wait wait) { waits_.insert_or_assign(partition, std::move(wait)); }
  std::optional<Wait> end(int partition);
  bool empty() const { return waits_.empty(); }
  bool has(Cause cause) const {
    return std::ranges::any_of(waits_,
                               [&](const auto& wait) { return wait.second.cause == cause; });
  }

  std::vector<NodeReport::Wait> describe(const std::string& call, TimePoint now) const;

 private:
  std::map<int, Wait> waits_;
};

}  // namespace troupe

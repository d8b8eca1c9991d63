#pragma once

#include <map>
#include <optional>

#include "devices/ops/communication/transfer.hpp"
#include "messages/call.hpp"
#include "troupe/node_report.hpp"

namespace troupe {

/// What the parts of a step wait for, apart from their device, which tells that itself.
class StepWaits {
 public:
  /// In the place of a part, for what all of them wait for.
  static constexpr int whole_call = -1;

  enum class Cause : std::uint8_t { turn, value, collective, accelerator, commit };

  struct Wait {
    Cause cause;
    Deadline since;
    /// These two are a value's.
    std::string key;
    RendezvousScope scope = RendezvousScope::local;
  };

  void begin(int part, Wait wait) { waits_.insert_or_assign(part, std::move(wait)); }
  std::optional<Wait> end(int part);
  bool empty() const { return waits_.empty(); }

  std::vector<NodeReport::Wait> describe(const std::string& call, Deadline now) const;

 private:
  std::map<int, Wait> waits_;
};

}  // namespace troupe

#include "actors/calls/step_waits.hpp"

#include <fmt/core.h>

namespace troupe {
namespace {

std::string what_is_missing(const StepWaits::Wait& wait) {
  switch (wait.cause) {
    case StepWaits::Cause::write_lock: return "an earlier writer of its variables has not ended";
    case StepWaits::Cause::collective: return "a collective has not completed";
    case StepWaits::Cause::accelerator: return "the GPU has not finished its kernels";
    case StepWaits::Cause::commit: return "its parts on other nodes have not all computed";
    case StepWaits::Cause::value: break;
  }
  const Attributes transfer = transfer_attributes(wait.key);
  return fmt::format("{} has not sent '{}'", transfer.get<std::string>("send_device"),
                     transfer.get<std::string>("tensor_name"));
}

}  // namespace

std::optional<StepWaits::Wait> StepWaits::end(int partition) {
  auto entry = waits_.extract(partition);
  if (!entry) return {};
  return std::move(entry.mapped());
}

std::vector<NodeReport::Wait> StepWaits::describe(const std::string& call, TimePoint now) const {
  std::vector<NodeReport::Wait> all;
  for (const auto& [partition, wait] : waits_) {
    all.push_back({fmt::format("'{}': {}", call, what_is_missing(wait)), now - wait.since});
  }
  return all;
}

}  // namespace troupe

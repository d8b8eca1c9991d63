#include "support/gpu_assignment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

namespace troupe::cli {

GpuAssignment::GpuAssignment(const Context& context, const std::string& device) {
  if (context.find_device(device).type != "GPU") return;
  const char* visible = secure_getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream listed(visible != nullptr ? visible : "");
  for (const DeviceInfo& each : context.devices()) {
    if (each.type != "GPU") continue;
    std::string name;
    std::getline(listed, name, ',');
    names_.push_back(visible != nullptr ? name : std::to_string(names_.size()));
  }
}

std::vector<std::string> GpuAssignment::environment_of(int worker) const {
  if (names_.empty()) return {};
  // Hiding the other GPUs would keep NCCL from copying directly to them.
  std::vector<std::string> order = names_;
  std::ranges::rotate(order, order.begin() + (worker % std::ssize(order)));
  return {fmt::format("CUDA_VISIBLE_DEVICES={}", fmt::join(order, ","))};
}

}  // namespace troupe::cli

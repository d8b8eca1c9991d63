#include "support/gpu_assignment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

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

GpuAssignment GpuAssignment::without_cuda() {
  GpuAssignment gpus;
  if (const char* visible = secure_getenv("CUDA_VISIBLE_DEVICES")) {
    std::istringstream listed(visible);
    for (std::string name; std::getline(listed, name, ',');) gpus.names_.push_back(name);
    return gpus;
  }
  // A container or a cgroup lets a process open only some, which CUDA then numbers from 0.
  constexpr int max_gpus = 64;
  for (int minor = 0; minor < max_gpus; ++minor) {
    const int file = open(fmt::format("/dev/nvidia{}", minor).c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    close(file);
    gpus.names_.push_back(std::to_string(gpus.names_.size()));
  }
  return gpus;
}

std::vector<std::string> GpuAssignment::environment_of(int worker) const {
  if (names_.empty()) return {};
  // Hiding the other GPUs would keep NCCL from copying directly to them.
  std::vector<std::string> order = names_;
  std::ranges::rotate(order, order.begin() + (worker % std::ssize(order)));
  return {fmt::format("CUDA_VISIBLE_DEVICES={}", fmt::join(order, ","))};
}

}  // namespace troupe::cli

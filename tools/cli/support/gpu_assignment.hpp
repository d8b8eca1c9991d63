#pragma once

#include <string>
#include <troupe/troupe.hpp>
#include <vector>

namespace troupe::cli {

/// Deals this machine's cards out to local workers, if they compute on a GPU. All workers name the
/// same device, and each sees the cards in another order: worker i's is i cards further on.
class GpuAssignment {
 public:
  /// Throws if there is no such device.
  GpuAssignment(const Context& context, const std::string& device);

  /// What that worker's process environment needs, as NAME=VALUE.
  std::vector<std::string> environment_of(int worker) const;

 private:
  /// As CUDA_VISIBLE_DEVICES names them. Empty for a CPU.
  std::vector<std::string> names_;
};

}  // namespace troupe::cli

#pragma once

#include <string>
#include <troupe/troupe.hpp>
#include <vector>

namespace troupe::cli {

/// Assigns this machine's GPUs to local workers. All workers name the same device, and each sees
/// the GPUs in another order: worker i's list is rotated by i.
class GpuAssignment {
 public:
  /// Throws if there is no such device.
  GpuAssignment(const Context& context, const std::string& device);
  /// Counts the GPUs without starting CUDA, which reads CUDA_VISIBLE_DEVICES only once.
  static GpuAssignment without_cuda();

  /// The environment variables for that worker, as NAME=VALUE.
  std::vector<std::string> environment_of(int worker) const;

 private:
  GpuAssignment() = default;

  /// The GPUs as CUDA_VISIBLE_DEVICES names them. Empty if the workers compute on the CPU.
  std::vector<std::string> names_;
};

}  // namespace troupe::cli

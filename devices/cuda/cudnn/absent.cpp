// Takes the place of the sources that need cuDNN, in a build without its headers.
#include "devices/cuda/kernels/library_kernels.hpp"

namespace troupe::cuda {

std::optional<KernelEntry> find_convolution(std::string_view /*op*/) {
  return {};
}

std::optional<KernelEntry> find_pooling(std::string_view /*op*/) {
  return {};
}

std::optional<KernelEntry> find_batch_norm(std::string_view /*op*/) {
  return {};
}

std::optional<KernelEntry> find_attention(std::string_view /*op*/) {
  return {};
}

bool has_attention_engine(const Operation& /*op*/, int /*gpu*/) {
  return false;
}

}  // namespace troupe::cuda

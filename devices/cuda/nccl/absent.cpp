// Takes the place of the other nccl sources in a build without NCCL's header.
#include "devices/cuda/nccl/interconnect.hpp"

namespace troupe::cuda {

std::unique_ptr<Interconnect> make_interconnect(Device& /*device*/) {
  return nullptr;
}

}  // namespace troupe::cuda

// Takes the place of the other nccl sources in a build without NCCL's header.
#include "devices/cuda/nccl/interconnect.hpp"

namespace troupe::cuda {

std::unique_ptr<Interconnect> make_interconnect(Device& /*card*/) {
  return nullptr;
}

}  // namespace troupe::cuda

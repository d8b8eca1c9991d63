#include <algorithm>

#include "devices/cuda/chain_source.hpp"
#include "devices/cuda/kernel_cache.hpp"
#include "devices/cuda/own_kernels.hpp"

namespace troupe::cuda {

KernelPtr elementwise(const Operation& op, const StreamPtr& stream) {
  const Chain chain = Chain::of(op);
  const auto elements = static_cast<unsigned>(op.output().shape.elements());
  const ChainSource source = ChainSource::of(chain, elements);
  std::vector<std::size_t> offsets;
  for (const auto& [dtype, view] : chain.inputs) offsets.push_back(view.offset * size_of(dtype));
  const unsigned blocks = ((elements / source.width) + ChainSource::block - 1) / ChainSource::block;
  const auto kernel = KernelCache::of_process().find_or_compile(source.text, stream);
  return make_kernel([=](const KernelCall& call) {
    ChainSource::Arguments arguments{elements};
    for (int i = 0; i < std::ssize(offsets); ++i) {
      arguments.tensors[i] = call.input<std::byte>(i) + offsets[i];
    }
    std::ranges::copy(call.outputs, arguments.tensors.begin() + std::ssize(offsets));
    kernel->launch(*stream, blocks, ChainSource::block, &arguments);
  });
}

}  // namespace troupe::cuda

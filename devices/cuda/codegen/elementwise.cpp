#include <algorithm>
#include <cstring>

#include "devices/cuda/codegen/chain_source.hpp"
#include "devices/cuda/codegen/kernel_cache.hpp"
#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {

KernelPtr elementwise(const Operation& op, const StreamPtr& stream) {
  const Chain chain = Chain::of(op);
  const auto elements = static_cast<unsigned>(op.output().shape.elements());
  const ChainSource source = ChainSource::of(chain, elements);
  std::vector<std::size_t> offsets;
  for (const Chain::Input& input : chain.inputs)
    offsets.push_back(input.view.offset * size_of(input.dtype));
  const std::size_t first_tensor = source.numbers.size() / 2;
  // Every GPU accepts 4 KiB of kernel parameters.
  using Arguments = std::array<const void*, 4096 / sizeof(void*)>;
  require(first_tensor + offsets.size() + op.outputs().size() <= Arguments().size(),
          "its inputs have too many axes for one kernel");
  const unsigned blocks = ((elements / source.width) + ChainSource::block - 1) / ChainSource::block;
  const auto kernel = KernelCache::of_process().find_or_compile(source.text, stream);
  const auto run = [=, numbers = source.numbers](const KernelCall& call) {
    Arguments arguments;
    std::memcpy(static_cast<void*>(arguments.data()), numbers.data(), first_tensor * sizeof(void*));
    auto* next = arguments.begin() + first_tensor;
    for (int i = 0; i < std::ssize(offsets); ++i) *next++ = call.input<std::byte>(i) + offsets[i];
    std::ranges::copy(call.outputs, next);
    kernel->launch(*stream, blocks, ChainSource::block, static_cast<void*>(arguments.data()));
  };
  return make_kernel(run, {.first_host_input = static_cast<int>(offsets.size())});
}

}  // namespace troupe::cuda

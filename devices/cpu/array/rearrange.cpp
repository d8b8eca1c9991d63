#include <algorithm>
#include <cstring>

#include "devices/common/strided_copy.hpp"
#include "devices/cpu/array/blocked_copy.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cpu {
namespace {

/// Each thread gets this many parts of each copy, so that a long copy can be cancelled between
/// them.
constexpr std::int64_t parts_per_thread = 256;

/// Copies the parts from `shard` up to `end`.
void copy_shard(DType dtype, const Rearrangement::Copy& copy,
                const std::optional<BlockedCopy>& blocked, const KernelCall& call,
                std::int64_t shard, std::int64_t end) {
  const void* source = call.inputs[copy.input];
  void* target = call.outputs[copy.output];
  const std::int64_t count = blocked ? blocked->blocks() : copy.from.elements();
  const std::int64_t parts = call.threads * parts_per_thread;
  const std::int64_t first = shard == 0 ? 0 : count * shard / parts;
  const std::int64_t last = end == parts ? count : count * end / parts;
  if (first == last) return;
  if (blocked) return blocked->run(source, target, first, last);
  copy_elements(dtype, last - first, source, {copy.from, first}, target, {copy.to, first});
}

/// A fast path for one thread and contiguous copies. Small ones would spend most of their time on
/// cursors.
KernelPtr plain_copies(const Rearrangement& moves, std::size_t element_bytes) {
  struct ByteRun {
    int input, output;
    std::size_t from, to, bytes;
  };
  std::vector<ByteRun> runs;
  for (const auto& copy : moves.copies) {
    runs.push_back({copy.input, copy.output, copy.from.offset * element_bytes,
                    copy.to.offset * element_bytes, copy.from.elements() * element_bytes});
  }
  return make_kernel([runs](const KernelCall& call) {
    for (const auto& [input, output, from, to, bytes] : runs) {
      std::memcpy(call.output<std::byte>(output) + to, call.input<std::byte>(input) + from, bytes);
    }
  });
}

}  // namespace

KernelPtr rearrange(const Operation& op) {
  Rearrangement moves = std::get<RearrangeRule>(op.definition().rule)(op);
  std::erase_if(moves.copies, [](const auto& copy) { return copy.from.elements() == 0; });
  // Strings start out empty.
  moves.zeroed = moves.zeroed && op.output().dtype != DType::string;
  const DType dtype = op.output().dtype;
  const auto is_one_run = [](const auto& copy) {
    return copy.from.is_contiguous() && copy.to.is_contiguous();
  };
  constexpr std::size_t max_plain_bytes = 16 << 20;
  if (planned_threads() == 1 && op.output().byte_size() <= max_plain_bytes && !moves.zeroed &&
      !holds_objects(dtype) && std::ranges::all_of(moves.copies, is_one_run)) {
    return plain_copies(moves, size_of(dtype));
  }
  std::vector<std::optional<BlockedCopy>> blocked;
  for (const auto& copy : moves.copies) blocked.push_back(BlockedCopy::of(copy, dtype));
  // Copies that fill the outputs exactly cannot overlap, so threads need not wait between them.
  std::int64_t excess = 0;
  for (const auto& copy : moves.copies) excess += copy.from.elements();
  for (const TensorType& output : moves.outputs) excess -= output.shape.elements();
  const std::size_t together = excess == 0 && !moves.zeroed ? blocked.size() : 1;
  return make_kernel([moves = std::move(moves), blocked = std::move(blocked), together,
                      dtype](const KernelCall& call) {
    for (std::size_t i = 0; moves.zeroed && i < moves.outputs.size(); ++i) {
      std::memset(call.outputs[i], 0, moves.outputs[i].byte_size());
    }
    for (std::size_t start = 0; start < blocked.size(); start += together) {
      parallel_for(call.threads, call.threads * parts_per_thread,
                   [&](std::int64_t shard, std::int64_t end) {
                     for (std::size_t i = start; i < start + together; ++i) {
                       copy_shard(dtype, moves.copies[i], blocked[i], call, shard, end);
                     }
                   });
    }
  });
}

KernelPtr zeros(const Operation& op) {
  return make_kernel([bytes = op.output().byte_size()](const KernelCall& call) {
    std::memset(call.outputs[0], 0, bytes);
  });
}

}  // namespace troupe::cpu

#include "devices/ops/fused.hpp"

#include "devices/cpu/avx/kernels.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/pipeline.hpp"
#include "devices/cpu/scan_loop.hpp"
#include "devices/cpu/simd_rows.hpp"
#include "devices/cpu/threads.hpp"
#include "messages/fail.hpp"

namespace troupe::cpu {
namespace {

KernelPtr gelu(const Operation& op) {
  const auto run = [count = op.shape(0).elements()](const KernelCall& call) {
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      simd::gelu(call.input<float>(0) + first, call.output<float>() + first, last - first);
    });
  };
  return make_kernel(run, {.reusable_input = 0});
}

KernelPtr layer_norm(const Operation& op) {
  const std::int64_t length = op.shape(1).elements();
  const auto run = [norm = LayerNorm::of(op), length,
                    rows = op.shape(0).elements() / length](const KernelCall& call) {
    parallel_for(call.threads, rows, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t start = first * length; start < last * length; start += length) {
        simd::normalise(norm, call.input<float>(0) + start, call.input<float>(1),
                        call.input<float>(2), call.output<float>() + start, length);
      }
    });
  };
  return make_kernel(run, {.reusable_input = 0});
}

KernelPtr abreast(const Operation& op) {
  struct Member {
    std::shared_ptr<const Kernel> kernel;
    std::string description;
    std::size_t first_input, inputs, first_output, outputs, scratch_offset;
  };
  const ThreadCap alone(1);
  const GraphPtr graph = Abreast::of(op).members;
  std::vector<Member> members;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::size_t scratch_bytes = 0;
  for (const GraphNode& node : graph->nodes) {
    if (node.op == parameter_op) continue;
    members.push_back({prepare_kernel(Operation(node, *graph)), describe(node), inputs,
                       node.inputs.size(), outputs, node.types->size(), scratch_bytes});
    inputs += members.back().inputs;
    outputs += members.back().outputs;
    scratch_bytes += Buffer::aligned_size(members.back().kernel->needs().scratch_bytes);
  }
  const auto run = [members](const KernelCall& call) {
    parallel_for(call.threads, std::ssize(members), [&](std::int64_t first, std::int64_t last) {
      for (const Member& member : std::span(members).subspan(first, last - first)) {
        at(member.description, [&] {
          member.kernel->run({call.inputs.subspan(member.first_input, member.inputs),
                              call.outputs.subspan(member.first_output, member.outputs),
                              call.scratch + member.scratch_offset, 1, call.step});
        });
      }
    });
  };
  return make_kernel(run, {.scratch_bytes = scratch_bytes});
}

}  // namespace

KernelTable fused_kernels() {
  return {
      {Abreast::op, abreast, Halves::native},
      {Attention::op, avx::attention},
      {gelu_op, gelu},
      {LayerNorm::op, layer_norm},
      {Scan::op, scan_loop, Halves::native},
      {Separable::op, avx::separable},
  };
}

}  // namespace troupe::cpu

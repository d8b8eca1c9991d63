#include "devices/ops/nn/fused.hpp"

#include "devices/cpu/gemm/kernels.hpp"
#include "devices/cpu/simd/simd_rows.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/pipeline.hpp"
#include "devices/cpu/support/threads.hpp"
#include "messages/support/fail.hpp"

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

KernelPtr tanh_gelu(const Operation& op) {
  const auto run = [form = TanhGelu::of(op),
                    count = op.shape(0).elements()](const KernelCall& call) {
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      simd::tanh_gelu(form, call.input<float>(0) + first, call.output<float>() + first,
                      last - first);
    });
  };
  return make_kernel(run, {.reusable_input = 0});
}

KernelPtr layer_norm(const Operation& op) {
  const LayerNorm norm = LayerNorm::of(op);
  const std::int64_t length = op.shape(0)[op.shape(0).rank() - 1];
  std::vector<float> own_weights;
  if (length != op.shape(1).elements()) {
    require(norm.is_uniform, "a scale of shape {} does not fit {}", op.shape(1), op.shape(0));
    for (const int i : {1, 2}) own_weights.resize(i * length, op.value(i).values<float>()[0]);
  }
  const auto run = [=, rows = op.shape(0).elements() / length](const KernelCall& call) {
    const float* scale = own_weights.empty() ? call.input<float>(1) : own_weights.data();
    const float* offset = own_weights.empty() ? call.input<float>(2) : scale + length;
    parallel_for(call.threads, rows, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t start = first * length; start < last * length; start += length) {
        simd::normalise(norm, call.input<float>(0) + start, scale, offset,
                        call.output<float>() + start, length);
      }
    });
  };
  return make_kernel(run, {.reusable_input = 0});
}

KernelPtr parallel_ops(const Operation& op) {
  struct Member {
    std::shared_ptr<const Kernel> kernel;
    std::string description;
    std::size_t first_input, inputs, first_output, outputs, scratch_offset;
  };
  const ThreadScope alone(1, nullptr);
  bool fits_any_size = true;
  std::vector<Member> members;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::size_t scratch_bytes = 0;
  for (const Operation& member : ParallelOps::members_of(op)) {
    members.push_back({prepare_kernel(member), describe(member.node()), inputs,
                       member.node().inputs.size(), outputs, member.outputs().size(),
                       scratch_bytes});
    fits_any_size = fits_any_size && members.back().kernel->needs().fits_any_size;
    inputs += members.back().inputs;
    outputs += members.back().outputs;
    scratch_bytes += Buffer::aligned_size(members.back().kernel->needs().scratch_bytes);
  }
  const auto run = [members](const KernelCall& call) {
    parallel_for(call.threads, std::ssize(members), [&](std::int64_t first, std::int64_t last) {
      for (const Member& member : std::span(members).subspan(first, last - first)) {
        with_context(member.description, [&] {
          member.kernel->run({call.inputs.subspan(member.first_input, member.inputs),
                              call.outputs.subspan(member.first_output, member.outputs),
                              call.scratch + member.scratch_offset, 1, call.step});
        });
      }
    });
  };
  return make_kernel(run, {.scratch_bytes = scratch_bytes, .fits_any_size = fits_any_size});
}

}  // namespace

KernelTable fused_kernels() {
  return {
      {ParallelOps::op, parallel_ops, HalfPrecision::native},
      {Attention::op, avx::attention},
      {gelu_op, gelu},
      {LayerNorm::op, layer_norm},
      {Separable::op, avx::separable},
      {TanhGelu::op, tanh_gelu},
  };
}

}  // namespace troupe::cpu

#include "devices/cpu/cpu_device.hpp"

#include <algorithm>
#include <unordered_map>

#include "devices/cpu/avx/kernels.hpp"
#include "devices/cpu/buffer_pool.hpp"
#include "devices/cpu/kernel_tables.hpp"
#include "devices/cpu/pipeline.hpp"
#include "devices/cpu/threads.hpp"
#include "devices/ops/fused.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/passes.hpp"
#include "devices/plan/step_count.hpp"
#include "devices/team_kernel.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace cpu {
namespace {

KernelEntry find_kernel(std::string_view op) {
  switch (definition_of(op).family) {
    case Family::rearrange: return {op, rearrange, Halves::native};
    case Family::elementwise: return {op, elementwise, Halves::native};
    case Family::reduction: return {op, reduce};
    default: break;
  }
  static const auto own_kernels = [] {
    std::unordered_map<std::string_view, KernelEntry> by_op;
    for (const auto table : kernel_tables) {
      for (const KernelEntry& entry : table()) by_op.emplace(entry.op, entry);
    }
    return by_op;
  }();
  const auto found = own_kernels.find(op);
  if (found == own_kernels.end()) fail(Code::unimplemented, "the CPU has no kernel for {}", op);
  return found->second;
}

bool has_halves(const Types& types) {
  return std::ranges::any_of(types, is_half, &TensorType::dtype);
}

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, int index, bool fuses)
      : Device({.type = "CPU", .index = index}, threads, std::min(threads, max_team_size())),
        fuses_(fuses) {}

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return pool_->allocate(bytes); }
  Tensor adopt(const Tensor& tensor) override { return to_host(tensor); }

  bool knows(std::string_view op) const override { return find_op(op) != nullptr; }
  bool accepts(const Operation& /*operation*/) const override { return true; }
  Graph optimise(Graph graph) const override {
    if (!fuses_) return graph;
    graph = index_sequences(std::move(graph));
    if (std::ranges::any_of(graph.nodes, is_loop)) {
      CpuDevice folder(1, 0, true);
      graph = scan_loops(std::move(graph), folder);
    }
    const auto accepts = [&](const Operation& op) { return is_worth_fusing(op); };
    for (const auto pass :
         {fuse_attention, fuse_gelu, fuse_layer_norms, shrink_pooling_gradients}) {
      graph = pass(std::move(graph), accepts);
    }
    graph = fuse_elementwise(fuse_separable(fuse_linear(graph), accepts));
    return pair_scans(std::move(graph), team_size());
  }

  KernelPtr prepare(const Operation& operation, int threads) override {
    const ThreadCap cap(threads);
    if (definition_of(operation.op()).family == Family::custom)
      return custom(operation, full_name());
    const std::uint64_t needed = whole_teams_needed();
    KernelPtr kernel = prepare_kernel(operation);
    if (whole_teams_needed() == needed) return kernel;
    return std::make_unique<TeamKernel>(std::move(kernel));
  }

  void enter(int threads, FunctionRef<void()> body) override {
    const Solo solo(threads == 1);
    const FlushDenormals flush(threads);
    body();
  }

  void finish() override {}

 private:
  /// Fused, 16-bit floats would be rounded less often than TensorFlow rounds them.
  bool is_worth_fusing(const Operation& op) const {
    if (op.output().dtype != DType::float32) return false;
    if (op.op() == Separable::op) return avx::is_usable() && avx::suits_separable(op, team_size());
    return op.op() != Attention::op || avx::is_usable();
  }

  bool fuses_;
  std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();
};

}  // namespace

KernelPtr prepare_kernel(const Operation& op) {
  const KernelEntry entry = find_kernel(op.op());
  const bool widens =
      entry.halves == Halves::widened && (has_halves(op.input_types()) || has_halves(op.outputs()));
  return widens ? widened(op, entry.factory) : entry.factory(op);
}

void require_float32(DType dtype) {
  if (dtype != DType::float32) fail(Code::unimplemented, "{} is not supported here", dtype);
}

}  // namespace cpu

DevicePtr make_cpu_device(int threads, int index, bool fuses) {
  return std::make_shared<cpu::CpuDevice>(threads, index, fuses);
}

}  // namespace troupe

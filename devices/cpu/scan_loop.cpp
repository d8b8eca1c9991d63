#include "devices/cpu/scan_loop.hpp"

#include <omp.h>

#include <algorithm>
#include <cstring>

#include "devices/cpu/cpu_device.hpp"
#include "devices/ops/fused.hpp"
#include "devices/plan/plan.hpp"
#include "devices/step_state.hpp"
#include "messages/fail.hpp"

namespace troupe::cpu {
namespace {

/// Runs the plan of a step again and again, with all its values at fixed places.
class ScanKernel final : public Kernel {
 public:
  explicit ScanKernel(const Operation& op)
      : scan_(Scan::of(op)),
        plan_(compile(*scan_.step, make_cpu_device(omp_get_max_threads()))),
        places_(plan_->storages.size()),
        outputs_(op.outputs()) {
    needs_.scratch_bytes = Buffer::aligned_size(plan_->arena_bytes);
    for (int i = 0; i < std::ssize(plan_->parameters); ++i) {
      const bool is_invariant = std::ranges::count(scan_.next, i) == 0;
      if (is_invariant && plan_->parameters[i] >= 0) places_[plan_->parameters[i]].input = i;
    }
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const Plan::Storage& storage = plan_->storages[i];
      places_[i].offset = storage.offset;
      if (storage.kind != Plan::Storage::Kind::tensor || places_[i].input) continue;
      places_[i].offset = needs_.scratch_bytes;
      needs_.scratch_bytes += Buffer::aligned_size(storage.type.byte_size());
    }
    // Packed, the weights need not stay in the graph too.
    scan_.step.reset();
  }

  void run(const KernelCall& call) const override {
    std::vector<void*> addresses;
    for (const Plan::Instruction& instruction : plan_->instructions) {
      for (const Plan::Slot& input : instruction.inputs)
        addresses.push_back(address(call, input.storage));
      for (const int output : instruction.outputs) addresses.push_back(address(call, output));
    }
    for (std::int64_t step = 0; step < scan_.steps; ++step) {
      if (call.step->cancelled.load(std::memory_order_relaxed)) {
        fail(Code::cancelled, "the step has ended");
      }
      take_values(call, step);
      compute(call, addresses.data());
      leave_results(call, step);
    }
  }

 private:
  /// Of a storage that is no constant.
  struct Place {
    /// In scratch memory.
    std::size_t offset = 0;
    /// Set if it is an input that never changes.
    std::optional<int> input;
  };

  void* address(const KernelCall& call, int index) const {
    const Plan::Storage& storage = plan_->storages[index];
    const Place& place = places_[index];
    if (storage.kind == Plan::Storage::Kind::constant)
      return const_cast<void*>(storage.constant.data());
    return place.input ? const_cast<void*>(call.inputs[*place.input]) : call.scratch + place.offset;
  }

  static void copy(const void* from, void* to, std::size_t bytes) {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  // Values pass by way of the outputs, because a step may swap them.
  void take_values(const KernelCall& call, std::int64_t step) const {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const std::int64_t value = scan_.next[i];
      if (value == Scan::stacked || plan_->parameters[value] < 0) continue;
      copy(step == 0 ? call.inputs[value] : call.outputs[i],
           address(call, plan_->parameters[value]), outputs_[i].byte_size());
    }
  }

  void compute(const KernelCall& call, void* const* addresses) const {
    for (const Plan::Instruction& instruction : plan_->instructions) {
      const std::span inputs(const_cast<const void* const*>(addresses), instruction.inputs.size());
      const std::span outputs(addresses + inputs.size(), instruction.outputs.size());
      addresses += inputs.size() + outputs.size();
      if (!instruction.kernel) continue;
      try {
        instruction.kernel->run({inputs, outputs, call.scratch + instruction.scratch_offset,
                                 instruction.threads, call.step});
      } catch (...) {
        rethrow_at(describe(instruction.node));
      }
    }
  }

  void leave_results(const KernelCall& call, std::int64_t step) const {
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      const std::int64_t rows = scan_.next[i] == Scan::stacked ? outputs_[i].shape[0] : 1;
      const std::size_t bytes = outputs_[i].byte_size() / rows;
      copy(address(call, plan_->results[i].storage),
           call.output<std::byte>(i) + (std::min(step, rows - 1) * bytes), bytes);
    }
  }

  Scan scan_;
  std::shared_ptr<const Plan> plan_;
  /// By storage.
  std::vector<Place> places_;
  Types outputs_;
};

}  // namespace

KernelPtr scan_loop(const Operation& op) {
  return std::make_unique<ScanKernel>(op);
}

}  // namespace troupe::cpu

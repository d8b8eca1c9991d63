#include "devices/cpu/scan_loop.hpp"

#include <omp.h>

#include <algorithm>

#include "devices/cpu/cpu_device.hpp"
#include "devices/cpu/threads.hpp"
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
    take_values(call, call.inputs, {});
    const int threads = plan_->threads;
    for (std::int64_t step = 0; step < scan_.steps; ++step) {
      if (call.step->cancelled.load(std::memory_order_relaxed)) {
        fail(Code::cancelled, "the step has ended");
      }
      compute(call, addresses.data());
      // Each thread copies what it has most likely written, and will read.
      parallel_for(threads, threads, [&](std::int64_t first, std::int64_t last) {
        leave_results(call, step, {first, last, threads});
        take_values(call, {}, {first, last, threads});
      });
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

  struct Share {
    std::int64_t first = 0;
    std::int64_t last = 1;
    std::int64_t count = 1;

    void copy(const void* from, void* to, std::size_t bytes) const {
      const std::size_t start = first == 0 ? 0 : bytes * first / count;
      const std::size_t end = last == count ? bytes : bytes * last / count;
      std::copy_n(static_cast<const std::byte*>(from) + start, end - start,
                  static_cast<std::byte*>(to) + start);
    }
  };

  /// Without `initial` values, they come from the outputs. A step may swap them, and so cannot hand
  /// them on directly.
  void take_values(const KernelCall& call, std::span<const void* const> initial,
                   Share share) const {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const std::int64_t value = scan_.next[i];
      if (value == Scan::stacked || plan_->parameters[value] < 0) continue;
      share.copy(initial.empty() ? call.outputs[i] : initial[value],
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

  void leave_results(const KernelCall& call, std::int64_t step, Share share) const {
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      const std::int64_t rows = scan_.next[i] == Scan::stacked ? outputs_[i].shape[0] : 1;
      const std::size_t bytes = outputs_[i].byte_size() / rows;
      share.copy(address(call, plan_->results[i].storage),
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

#include "devices/cpu/scan_runner.hpp"

#include <algorithm>

#include "devices/cpu/support/threads.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

/// One thread's share of the bytes of each value.
struct ByteRange {
  std::int64_t first = 0;
  std::int64_t last = 1;
  std::int64_t count = 1;

  void copy(const std::byte* from, std::byte* to, std::size_t bytes) const {
    const std::size_t start = first == 0 ? 0 : bytes * first / count;
    const std::size_t end = last == count ? bytes : bytes * last / count;
    std::copy_n(from + start, end - start, to + start);
  }
};

}  // namespace

/// One execution of all iterations.
class ScanRunner::Execution {
 public:
  Execution(const ScanRunner& runner, const KernelCall& call, std::int64_t first_row)
      : runner_(&runner),
        plan_(runner.plan_.get()),
        call_(&call),
        first_row_(first_row),
        iterations_(*static_cast<const std::int32_t*>(call.inputs.back())) {
    for (const Plan::Instruction& instruction : plan_->instructions) {
      for (const Plan::StorageRef& input : instruction.inputs) {
        const std::optional<Part>& part = runner.places_[input.storage].input;
        if (part && part->iteration_bytes > 0)
          varying_.emplace_back(addresses_.size(), input.storage);
        addresses_.push_back(address(input.storage));
      }
      for (const int output : instruction.outputs) addresses_.push_back(address(output));
    }
  }

  void run() {
    for (const State& state : runner_->states_) {
      ByteRange().copy(input(state.initial), address(state.parameter), state.initial.bytes);
    }
    const int threads = plan_->threads;
    for (; iteration_ < iterations_; ++iteration_) {
      check_cancelled();
      for (const auto& [position, storage] : varying_) addresses_[position] = address(storage);
      compute();
      // Each thread copies what it has most likely written, and will read.
      parallel_for(threads, threads, [&](std::int64_t first, std::int64_t last) {
        store_results({first, last, threads});
        carry_states({first, last, threads});
      });
    }
  }

 private:
  std::size_t offset_of(const Part& part) const {
    return (iteration_ * part.iteration_bytes) + (first_row_ * part.row_bytes);
  }

  const std::byte* input(const Part& part) const {
    return call_->input<std::byte>(part.index) + offset_of(part);
  }

  std::byte* address(int index) const {
    const Plan::Storage& storage = plan_->storages[index];
    const Place& place = runner_->places_[index];
    if (storage.kind == Plan::Storage::Kind::constant) {
      return static_cast<std::byte*>(const_cast<void*>(plan_->constant_of(index).data()));
    }
    return place.input ? const_cast<std::byte*>(input(*place.input))
                       : call_->scratch + place.offset;
  }

  void compute() const {
    void* const* addresses = addresses_.data();
    for (const Plan::Instruction& instruction : plan_->instructions) {
      const std::span inputs(const_cast<const void* const*>(addresses), instruction.inputs.size());
      const std::span outputs(addresses + inputs.size(), instruction.outputs.size());
      addresses += inputs.size() + outputs.size();
      const Plan::Launch& launch = plan_->launch_of(instruction);
      if (!launch.kernel) continue;
      try {
        launch.kernel->run(
            {inputs, outputs, call_->scratch + launch.scratch_offset, launch.threads, call_->step});
      } catch (...) {
        rethrow_with_context(describe(instruction.node));
      }
    }
  }

  void store_results(ByteRange range) const {
    for (const Part& part : runner_->outputs_) {
      const bool is_kept = part.iteration_bytes > 0 || iteration_ + 1 == iterations_;
      if (!is_kept || (part.row_bytes == 0 && first_row_ > 0)) continue;
      range.copy(address(plan_->results[part.index].storage),
                 call_->output<std::byte>(part.index) + offset_of(part), part.bytes);
    }
  }

  void carry_states(ByteRange range) const {
    for (const auto& [initial, result, parameter, temporary] : runner_->states_) {
      if (temporary) range.copy(address(result), call_->scratch + *temporary, initial.bytes);
    }
    for (const auto& [initial, result, parameter, temporary] : runner_->states_) {
      range.copy(temporary ? call_->scratch + *temporary : address(result), address(parameter),
                 initial.bytes);
    }
  }

  const ScanRunner* runner_;
  const Plan* plan_;
  const KernelCall* call_;
  std::int64_t first_row_;
  std::int64_t iterations_;
  std::int64_t iteration_ = 0;
  /// The addresses of each instruction's inputs and outputs.
  std::vector<void*> addresses_;
  /// The indices of the addresses that change in each iteration, and their storages.
  std::vector<std::pair<std::size_t, int>> varying_;
};

ScanRunner::ScanRunner(const Scan& scan, std::int64_t rows, std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)), places_(plan_->storages.size()) {
  const auto part_of = [&](int index, const TensorType& own, const TensorType& declared,
                           bool moves) {
    const TensorType whole = scan.with_rows(declared, rows);
    return Part{index, own.byte_size(), own == whole ? 0 : own.byte_size() / own.shape[0],
                moves ? whole.byte_size() : 0};
  };
  for (int i = 0; i < std::ssize(scan.next); ++i) {
    outputs_.push_back(part_of(i, plan_->types[plan_->results[i].type],
                               *scan.step->type(scan.step->results[i]),
                               scan.next[i] == Scan::stacked));
  }
  claim(plan_->arena_bytes);
  for (const GraphNode& node : scan.step->nodes) {
    const int index = node.op == parameter_op ? parameter_index(node) : -1;
    const int storage = index < 0 ? -1 : plan_->parameters[index];
    if (storage < 0) continue;
    const Part part = part_of(index, plan_->type_of(storage), node.types->front(),
                              std::ranges::count(scan.sequences, index) > 0);
    const auto source = std::ranges::find(scan.next, index);
    if (source == scan.next.end()) {
      places_[storage].input = part;
      continue;
    }
    State state{part, plan_->results[source - scan.next.begin()].storage, storage};
    if (std::ranges::count(plan_->parameters, state.result) > 0)
      state.temporary = claim(part.bytes);
    states_.push_back(state);
  }
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Plan::Storage& storage = plan_->storages[i];
    const bool needs_room = storage.kind == Plan::Storage::Kind::tensor && !places_[i].input;
    places_[i].offset =
        needs_room ? claim(plan_->types[storage.type].byte_size()) : plan_->offsets[i];
  }
}

void ScanRunner::run(const KernelCall& call, std::int64_t first_row) const {
  Execution(*this, call, first_row).run();
}

std::size_t ScanRunner::claim(std::size_t bytes) {
  return std::exchange(scratch_bytes_, scratch_bytes_ + Buffer::aligned_size(bytes));
}

}  // namespace troupe::cpu

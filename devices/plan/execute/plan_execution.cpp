#include "devices/plan/execute/plan_execution.hpp"

#include <algorithm>
#include <utility>

#include "devices/ops/support/cancellation.hpp"
#include "devices/plan/compile/graph_capture.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "devices/plan/passes/evaluate.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

using Instruction = Plan::Instruction;
using Storage = Plan::Storage;

// About 10 ms. Counting work instead of time keeps simulations repeatable.
constexpr double work_per_slice = 5e8;
// The fixed cost of starting an instruction or a body.
constexpr double work_per_start = 1e4;

Tensor placed(const Plan& plan, int storage, const Tensor& value) {
  return plan.storages[storage].stays_on_host ? value : copy_to(*plan.device, value);
}

void refuse_variants(const PlanExecution::Yield& yield) {
  const auto* transfer = std::get_if<PlanExecution::Transfer>(&yield);
  if (transfer != nullptr && transfer->value && transfer->value->dtype() == DType::variant) {
    fail(Code::unimplemented, "a tensor list, optional or tensor array cannot leave its device");
  }
}

}  // namespace

PlanExecution::PlanExecution(std::shared_ptr<const Plan> plan, std::vector<Tensor> arguments)
    : plan_(std::move(plan)), arguments_(std::move(arguments)) {}

void PlanExecution::supply(Tensor value) {
  if (active_.body) return active_.body->supply(std::move(value));
  supplied_ = std::move(value);
}

PlanExecution::Yield PlanExecution::advance(StepState& step, bool is_single_threaded) {
  Yield yield;
  TimeSlice slice{.step = step};
  const CancelScope cancellable(&step.cancelled);
  plan_->device->enter(is_single_threaded ? 1 : plan_->threads, [&] { yield = run_slice(slice); });
  refuse_variants(yield);
  return yield;
}

// Copying to a device is work, so it happens here and not in the constructor or in `supply`.
void PlanExecution::load_inputs(const StepState& step) {
  if (!arena_) {
    // A collector times the kernels one by one.
    if (plan_->graph_captures && !step.collector)
      workspace_ = plan_->graph_captures->acquire(*plan_->device);
    arena_ = workspace_ ? workspace_->memory() : plan_->device->allocate_arena(plan_->arena_bytes);
    tensors_.resize(plan_->storages.size());
  }
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    const int storage = plan_->parameters[i];
    if (storage >= 0) tensors_[storage] = placed(*plan_, storage, arguments_[i]);
  }
  arguments_.clear();
  if (supplied_) store_supplied(plan_->instructions[next_ - 1], *std::exchange(supplied_, {}));
}

PlanExecution::Yield PlanExecution::run_slice(TimeSlice& slice) {
  load_inputs(slice.step);
  while (active_.body || next_ < plan_->instructions.size()) {
    if (slice.step.cancelled.load(std::memory_order_relaxed)) check_cancelled();
    if (slice.work > work_per_slice) return Paused{};
    if (workspace_ && !active_.body && workspace_->launch_segment(*plan_, next_, tensors_))
      continue;
    const Instruction& instruction = plan_->instructions[active_.body ? next_ - 1 : next_++];
    slice.work += work_per_start + plan_->launch_of(instruction).work;
    std::optional<Yield> yield;
    try {
      yield = active_.body ? continue_body(instruction, slice) : execute(instruction, slice);
    } catch (...) {
      if (instruction.kind == Instruction::Kind::dynamic_region) throw;
      rethrow_with_context(describe(instruction.node));
    }
    for (const int storage : instruction.released) tensors_[storage] = {};
    if (yield) return std::move(*yield);
  }
  if (!plan_->device->is_host()) {
    // The next execution's kernels are queued behind these, so it can reuse the memory at once.
    arena_.reset();
    workspace_.reset();
  }
  Finished finished{tensors_of(plan_->results)};
  // Whoever gets a result may write to it, if it is the only holder.
  for (const Plan::StorageRef& result : plan_->results) tensors_[result.storage] = {};
  return finished;
}

std::optional<PlanExecution::Yield> PlanExecution::execute(const Instruction& instruction,
                                                           TimeSlice& slice) {
  const auto scope = [&] {
    return rendezvous_scope_of(instruction.node.op, instruction.node.attributes);
  };
  switch (instruction.kind) {
    case Instruction::Kind::kernel:
    case Instruction::Kind::dynamic: break;
    case Instruction::Kind::dynamic_region:
      start_body(instruction, 0, tensors_of(instruction.inputs));
      return {};
    case Instruction::Kind::branch: start_branch(instruction); return {};
    case Instruction::Kind::loop:
      start_condition(instruction, tensors_of(instruction.inputs));
      return {};
    case Instruction::Kind::parallel_map:
      run_parallel_map(instruction, slice.step);
      slice.work += work_per_slice;
      return {};
    case Instruction::Kind::send:
      return Transfer{instruction.key, scope(), tensors_of(instruction.inputs)[0]};
    case Instruction::Kind::receive:
      if (bucket_.started.empty()) return Transfer{instruction.key, scope()};
      // The sender may wait for one of these collectives, so they go first.
      --next_;
      return std::exchange(bucket_, {});
    case Instruction::Kind::collective: return start_collective(instruction);
    case Instruction::Kind::await: return await_collective(instruction);
  }
  if (!slice.step.collector) {
    compute(instruction, slice);
    return {};
  }
  const auto start = std::chrono::steady_clock::now();
  compute(instruction, slice);
  plan_->device->finish();
  slice.step.collector->add({instruction.node.name, instruction.node.op, plan_->device->full_name(),
                             start, std::chrono::steady_clock::now() - start});
  return {};
}

void PlanExecution::compute(const Instruction& instruction, TimeSlice& slice) {
  if (instruction.kind == Instruction::Kind::kernel) return run_kernel(instruction, slice.step);
  const Evaluation result = evaluate(instruction.node, tensors_of(instruction.inputs),
                                     *plan_->device, slice.step, plan_->threads);
  slice.work += result.work;
  store_outputs(instruction, result.outputs);
}

void PlanExecution::run_kernel(const Instruction& instruction, StepState& step) {
  const Plan& plan = *plan_;
  const Plan::Launch& launch = plan.launch_of(instruction);
  sources_.clear();
  for (const Plan::StorageRef& input : instruction.inputs) {
    const int index = input.storage;
    switch (plan.storages[index].kind) {
      case Storage::Kind::arena: sources_.push_back(arena_->data() + plan.offsets[index]); break;
      case Storage::Kind::constant: sources_.push_back(plan.on_device(index).data()); break;
      case Storage::Kind::tensor: sources_.push_back(tensors_[index].data()); break;
    }
  }
  targets_.clear();
  for (const int output : instruction.outputs) {
    if (plan.storages[output].kind == Storage::Kind::arena) {
      targets_.push_back(arena_->data() + plan.offsets[output]);
      continue;
    }
    const TensorType& type = plan.type_of(output);
    if (output == instruction.outputs[0] && launch.overwritten >= 0 &&
        plan.device->may_overwrite(tensors_[launch.overwritten])) {
      // Updating in place lets a loop that writes rows of a tensor copy it once, not in each
      // iteration.
      tensors_[output] = tensors_[launch.overwritten].reshaped(type.shape);
      targets_.push_back(const_cast<void*>(tensors_[output].data()));
    } else if (holds_objects(type.dtype)) {
      tensors_[output] = Tensor::build(type.dtype, type.shape,
                                       [&](void* objects) { targets_.push_back(objects); });
    } else {
      auto buffer = plan.device->allocate(type.byte_size());
      targets_.push_back(buffer->data());
      tensors_[output] = Buffer::view(std::move(buffer), type);
    }
  }
  if (!launch.kernel) return;
  launch.kernel->run(
      {sources_, targets_, arena_->data() + launch.scratch_offset, launch.threads, &step});
  for (const int output : instruction.outputs) {
    if (plan.type_of(output).dtype == DType::string)
      Buffer::shared(tensors_[output])->charge_strings();
  }
}

void PlanExecution::store_supplied(const Instruction& instruction, const Tensor& value) {
  if (instruction.kind == Instruction::Kind::send) return;
  check_collective_result(instruction.node.op, value);
  const DType declared = instruction.node.attributes.get("tensor_type", value.dtype());
  require(value.dtype() == declared, "{} expects {}, but {} was sent", describe(instruction.node),
          declared, value.dtype());
  if (instruction.outputs.empty()) return;
  if (instruction.kind == Instruction::Kind::receive &&
      plan_->storages[instruction.outputs[0]].type >= 0) {
    const TensorType& planned = plan_->type_of(instruction.outputs[0]);
    if (type_of(value) != planned) {
      fail(Code::invalid_argument, "{} expects {}, but {} was sent", describe(instruction.node),
           to_string(planned), to_string(type_of(value)));
    }
  }
  store_outputs(instruction, std::array{placed(*plan_, instruction.outputs[0], value)});
}

void PlanExecution::store_outputs(const Instruction& instruction, std::span<const Tensor> values) {
  require(values.size() >= instruction.outputs.size(), "it has only {} outputs", values.size());
  for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
    tensors_[instruction.outputs[i]] = values[i];
  }
}

std::vector<Tensor> PlanExecution::tensors_of(std::span<const Plan::StorageRef> refs) const {
  std::vector<Tensor> tensors;
  tensors.reserve(refs.size());
  for (const auto& [index, type, is_known] : refs) {
    const bool is_constant = plan_->storages[index].kind == Storage::Kind::constant;
    Tensor& tensor = tensors.emplace_back(is_constant ? plan_->on_device(index) : tensors_[index]);
    if (type >= 0 && plan_->types[type].shape != tensor.shape()) {
      tensor = tensor.reshaped(plan_->types[type].shape);
    }
  }
  return tensors;
}

}  // namespace troupe

#include "devices/plan/run.hpp"

#include <utility>

#include "devices/ops/registry.hpp"
#include "devices/plan/evaluate.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

using Instruction = Plan::Instruction;
using Storage = Plan::Storage;

// About 10 ms. Counting work instead of time keeps simulations repeatable.
constexpr double work_per_turn = 5e8;

int transfer_key(const Instruction& instruction) {
  return static_cast<int>(instruction.node.attributes.get<std::int64_t>("key"));
}

}  // namespace

Run::Run(std::shared_ptr<const Plan> plan, std::vector<Tensor> arguments)
    : plan_(std::move(plan)), arguments_(std::move(arguments)) {}

void Run::supply(Tensor value) {
  supplied_ = std::move(value);
}

Run::Stop Run::advance(const std::atomic<bool>& cancelled) {
  Stop stop;
  plan_->device->enter(plan_->threads, [&] {
    take_in();
    stop = proceed(cancelled);
  });
  return stop;
}

// Copying to a device is work, so it happens here and not in the constructor or in `supply`.
void Run::take_in() {
  if (!arena_) {
    arena_ = plan_->device->allocate(plan_->arena_bytes);
    tensors_.resize(plan_->storages.size());
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      const int storage = plan_->parameters[i];
      if (storage >= 0) tensors_[storage] = plan_->device->adopt(arguments_[i]);
    }
    arguments_.clear();
  }
  if (supplied_) store_output(plan_->instructions[next_ - 1], *std::exchange(supplied_, {}));
}

Run::Stop Run::proceed(const std::atomic<bool>& cancelled) {
  for (double work = 0; next_ < plan_->instructions.size();) {
    if (cancelled.load(std::memory_order_relaxed)) fail(Code::cancelled, "the step has ended");
    if (work > work_per_turn) return Paused{};
    const Instruction& instruction = plan_->instructions[next_++];
    std::optional<Stop> stop;
    try {
      stop = execute(instruction);
    } catch (...) {
      rethrow_at(describe(instruction.node));
    }
    for (const int storage : instruction.released) tensors_[storage] = {};
    if (stop) return std::move(*stop);
    work += instruction.work;
  }
  plan_->device->finish();
  return Finished{tensors_of(plan_->results)};
}

std::optional<Run::Stop> Run::execute(const Instruction& instruction) {
  switch (instruction.kind) {
    case Instruction::Kind::kernel: run_kernel(instruction); break;
    case Instruction::Kind::late_bound: run_late_bound(instruction); break;
    case Instruction::Kind::send:
      return Sending{transfer_key(instruction), tensors_of(instruction.inputs)[0]};
    case Instruction::Kind::receive: return Receiving{transfer_key(instruction)};
    case Instruction::Kind::all_reduce: return start_all_reduce(instruction);
  }
  return {};
}

void Run::run_kernel(const Instruction& instruction) {
  sources_.clear();
  for (const Plan::Slot& input : instruction.inputs) {
    const Storage& storage = plan_->storages[input.storage];
    switch (storage.kind) {
      case Storage::Kind::arena: sources_.push_back(arena_->data() + storage.offset); break;
      case Storage::Kind::constant: sources_.push_back(storage.constant.data()); break;
      case Storage::Kind::tensor: sources_.push_back(tensors_[input.storage].data()); break;
    }
  }
  targets_.clear();
  for (const int output : instruction.outputs) {
    const Storage& storage = plan_->storages[output];
    if (storage.kind == Storage::Kind::arena) {
      targets_.push_back(arena_->data() + storage.offset);
    } else {
      auto buffer = plan_->device->allocate(storage.type.byte_size());
      targets_.push_back(buffer->data());
      tensors_[output] = Buffer::view(std::move(buffer), storage.type);
    }
  }
  if (!instruction.kernel) return;
  instruction.kernel->run(
      {sources_, targets_, arena_->data() + instruction.scratch_offset, instruction.threads});
}

void Run::run_late_bound(const Instruction& instruction) {
  const auto outputs =
      evaluate(instruction.node, tensors_of(instruction.inputs), *plan_->device, plan_->threads);
  require(outputs.size() >= instruction.outputs.size(), "it has only {} outputs", outputs.size());
  for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
    tensors_[instruction.outputs[i]] = outputs[i];
  }
}

std::optional<Run::Stop> Run::start_all_reduce(const Instruction& instruction) {
  const std::vector<Tensor> inputs = tensors_of(instruction.inputs);
  // An input's type may only be known now.
  infer_types(Operation(instruction.node, operands_of(inputs)));
  AllReduce request = AllReduce::of(instruction.node.attributes, inputs);
  if (request.group_size > 1) return request;
  store_output(instruction, request.value);
  return {};
}

void Run::store_output(const Instruction& instruction, const Tensor& value) {
  require(instruction.outputs.size() <= 1, "it has only one output");
  for (const int output : instruction.outputs) tensors_[output] = plan_->device->adopt(value);
}

std::vector<Tensor> Run::tensors_of(const std::vector<Plan::Slot>& slots) const {
  std::vector<Tensor> tensors;
  tensors.reserve(slots.size());
  for (const auto& [index, shape] : slots) {
    const Storage& storage = plan_->storages[index];
    const Tensor& tensor =
        storage.kind == Storage::Kind::constant ? storage.constant : tensors_[index];
    tensors.push_back(shape ? tensor.reshaped(*shape) : tensor);
  }
  return tensors;
}

}  // namespace troupe

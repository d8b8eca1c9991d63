#include "devices/plan/schedule.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "devices/ops/collective.hpp"
#include "devices/ops/control.hpp"
#include "devices/ops/registry.hpp"
#include "devices/ops/transfer.hpp"
#include "devices/plan/body_constants.hpp"
#include "devices/plan/collective_keys.hpp"
#include "devices/plan/collective_order.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

using Instruction = Plan::Instruction;
using Storage = Plan::Storage;

constexpr int read_at_the_end = std::numeric_limits<int>::max();

Instruction::Kind kind_of(const GraphNode& node) {
  if (node.op == "_Send" || node.op == "Send") return Instruction::Kind::send;
  if (node.op == "_Recv" || node.op == "Recv") return Instruction::Kind::receive;
  if (node.op == stage_op) return Instruction::Kind::stage;
  if (definition_of(node.op).family == Family::control) {
    return Control::kind_of(node.op) == Control::Kind::loop ? Instruction::Kind::loop
                                                            : Instruction::Kind::branch;
  }
  if (is_collective(node.op)) return Instruction::Kind::collective;
  return node.types ? Instruction::Kind::kernel : Instruction::Kind::late_bound;
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const DevicePtr& device, Nesting nesting)
      : graph_(&graph), nesting_(std::move(nesting)), slots_(graph.nodes.size()) {
    plan_.device = device;
    plan_.parameters.assign(graph.parameters, -1);
  }

  Schedule run() {
    size_slots();
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      at(describe(graph_->nodes[i]), [&] { visit(i); });
    }
    await_all();
    for (const Value result : graph_->results) {
      plan_.results.push_back(read(result, read_at_the_end));
      keep_as_tensor(plan_.results.back().storage);
    }
    if (!plan_.device->is_host()) keep_keys_on_host(plan_);
    std::vector<std::vector<int>> endings = find_endings();
    return {std::move(plan_), std::move(values_), std::move(nodes_), std::move(last_reader_),
            std::move(endings)};
  }

 private:
  /// A node without types has as many outputs as are read.
  void size_slots() {
    const auto reach = [&](Value value) {
      auto& slots = slots_[value.node];
      if (std::ssize(slots) <= value.output) slots.resize(value.output + 1);
    };
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      if (graph_->nodes[i].types) slots_[i].resize(graph_->nodes[i].types->size());
      if (is_collective(graph_->nodes[i].op)) reach({i, 0});
      std::ranges::for_each(graph_->nodes[i].inputs, reach);
    }
    std::ranges::for_each(graph_->results, reach);
  }

  void visit(int index) {
    const GraphNode& node = graph_->nodes[index];
    std::vector<Plan::Slot>& outputs = slots_[index];
    if (node.types && definition_of(node.op).family == Family::view) {
      outputs[0] = {slots_[node.inputs[0].node][node.inputs[0].output].storage,
                    node.types->front().shape};
      return;
    }
    for (int i = 0; i < std::ssize(outputs); ++i) {
      outputs[i].storage = static_cast<int>(plan_.storages.size());
      Storage& storage = plan_.storages.emplace_back();
      values_.push_back({index, i});
      last_reader_.push_back(-1);
      if (!node.types) continue;
      storage.type = (*node.types)[i];
      outputs[i].shape = storage.type.shape;
      if (holds_objects(storage.type.dtype)) storage.kind = Storage::Kind::tensor;
    }
    if (graph_->known({index, 0}) != nullptr) {
      plan_.storages.back().kind = Storage::Kind::constant;
    } else if (node.op == parameter_op) {
      keep_as_tensor(outputs[0].storage);
      plan_.parameters[parameter_index(node)] = outputs[0].storage;
    } else {
      add_instruction(node, outputs);
      nodes_.push_back(index);
    }
  }

  /// Awaits the collectives whose results `node` reads, or which it may not overtake.
  void await_before(const GraphNode& node) {
    if (is_collective(node.op) && !keys_.add(node, *graph_)) {
      await_all();
      keys_.add(node, *graph_);
    }
    if (!unawaited_.empty() && is_fence(node)) await_all();
    for (const Value input : node.inputs) await(slots_[input.node][input.output].storage);
  }

  void await_all() {
    while (!unawaited_.empty()) await(unawaited_.begin()->first);
    keys_ = {};
  }

  void await(int storage) {
    const auto entry = unawaited_.extract(storage);
    if (!entry) return;
    const Instruction& start = plan_.instructions[entry.mapped()];
    last_reader_[storage] = static_cast<int>(plan_.instructions.size());
    plan_.instructions.push_back({.kind = Instruction::Kind::await,
                                  .node = {start.node.name, start.node.op},
                                  .outputs = start.outputs});
    nodes_.push_back(-1);
  }

  void add_instruction(const GraphNode& node, const std::vector<Plan::Slot>& outputs) {
    await_before(node);
    const int position = static_cast<int>(plan_.instructions.size());
    Instruction instruction{.kind = kind_of(node), .node = {node.name, node.op}};
    const bool takes_tensors = instruction.kind != Instruction::Kind::kernel;
    if (takes_tensors) prepare_without_kernel(node, instruction);
    for (const Value input : node.inputs) {
      instruction.inputs.push_back(read(input, position));
      if (takes_tensors) keep_as_tensor(instruction.inputs.back().storage);
    }
    for (const Plan::Slot& output : outputs) {
      instruction.outputs.push_back(output.storage);
      last_reader_[output.storage] = position;
      if (takes_tensors) keep_as_tensor(output.storage);
    }
    if (instruction.kind == Instruction::Kind::collective) {
      require(outputs.size() == 1, "it has only one output");
      unawaited_[outputs[0].storage] = position;
    }
    plan_.instructions.push_back(std::move(instruction));
  }

  void prepare_without_kernel(const GraphNode& node, Instruction& instruction) {
    using Kind = Instruction::Kind;
    if (definition_of(node.op).family == Family::control) {
      const Control control = Control::of(node);
      const Nesting inner{instruction.kind == Kind::stage ? nesting_.stage_depth + 1 : 0,
                          nesting_.cached_bytes};
      for (int i = 0; i < control.bodies(); ++i) {
        instruction.bodies.push_back(std::make_shared<Programs>(
            node.name, control.body(node, i), Placement{plan_.device, {plan_.device}}, inner));
      }
      instruction.shape_arguments = find_shape_arguments(node, *graph_);
      return;
    }
    instruction.node.attributes = node.attributes;
    if (instruction.kind == Kind::send || instruction.kind == Kind::receive) {
      instruction.key = transfer_key(node.attributes);
    }
  }

  Plan::Slot read(Value value, int position) {
    const Plan::Slot& slot = slots_[value.node][value.output];
    last_reader_[slot.storage] = std::max(last_reader_[slot.storage], position);
    return slot;
  }

  void keep_as_tensor(int storage) {
    Storage::Kind& kind = plan_.storages[storage].kind;
    if (kind == Storage::Kind::arena) kind = Storage::Kind::tensor;
  }

  /// Also tells each instruction which tensors it releases.
  std::vector<std::vector<int>> find_endings() {
    std::vector<std::vector<int>> endings(plan_.instructions.size());
    for (int i = 0; i < std::ssize(last_reader_); ++i) {
      const int reader = last_reader_[i];
      if (reader < 0 || reader == read_at_the_end) continue;
      const Storage::Kind kind = plan_.storages[i].kind;
      if (kind == Storage::Kind::tensor) plan_.instructions[reader].released.push_back(i);
      if (kind == Storage::Kind::arena) endings[reader].push_back(i);
    }
    return endings;
  }

  const Graph* graph_;
  Nesting nesting_;
  Plan plan_;
  std::vector<Value> values_;
  std::vector<int> nodes_;
  std::vector<std::vector<Plan::Slot>> slots_;
  /// For each storage, the last instruction that needs it.
  std::vector<int> last_reader_;
  /// The instructions that have started collectives, by the storage of their result.
  std::map<int, int> unawaited_;
  /// Of those that have started since all were last awaited.
  DistinctKeys keys_;
};

}  // namespace

Schedule schedule(const Graph& graph, const DevicePtr& device, const Nesting& nesting) {
  return Scheduler(graph, device, nesting).run();
}

}  // namespace troupe

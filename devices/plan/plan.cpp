#include "devices/plan/plan.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "devices/ops/collective.hpp"
#include "devices/ops/control.hpp"
#include "devices/ops/registry.hpp"
#include "devices/ops/transfer.hpp"
#include "devices/plan/arena.hpp"
#include "devices/plan/collective_keys.hpp"
#include "devices/plan/collective_order.hpp"
#include "devices/plan/evaluate.hpp"
#include "devices/plan/program.hpp"
#include "devices/plan/replays.hpp"
#include "devices/plan/rewriter.hpp"
#include "devices/plan/stages.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

using Instruction = Plan::Instruction;
using Storage = Plan::Storage;

// About 20 microseconds. Below that, waking a second thread costs more than it saves.
constexpr double min_parallel_work = 600'000;
// Just after a kernel of theirs, the threads still spin, and its results are in their caches.
constexpr double min_work_for_awake_team = 60'000;
// An accelerator does this much in about the time that it would take to wait for it.
constexpr double max_unwatched_work = 5e7;
// A stage may turn out to need stages of its own. Each level copies nodes and multiplies the plans
// that are kept, so beyond this one, nodes are evaluated one by one.
constexpr int max_stage_depth = 3;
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

class Compiler {
 public:
  Compiler(Graph& graph, const DevicePtr& device, int stage_depth)
      : graph_(&graph),
        readers_(count_readers(graph)),
        stage_depth_(stage_depth),
        slots_(graph.nodes.size()) {
    plan_.device = device;
    plan_.parameters.assign(graph.parameters, -1);
  }

  Plan run() {
    size_slots();
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      at(describe(graph_->nodes[i]), [&] { visit(graph_->nodes[i], slots_[i]); });
    }
    await_all();
    for (const Value result : graph_->results) {
      plan_.results.push_back(read(result, read_at_the_end));
      keep_as_tensor(plan_.results.back().storage);
    }
    if (!plan_.device->is_host()) keep_keys_on_host(plan_);
    settle_constants();
    lay_out_memory();
    plan_.replays = Replays::of(plan_);
    plan_.is_brief = is_brief();
    return std::move(plan_);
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

  void visit(const GraphNode& node, std::vector<Plan::Slot>& outputs) {
    if (node.types && definition_of(node.op).family == Family::view) {
      outputs[0] = {slots_[node.inputs[0].node][node.inputs[0].output].storage,
                    node.types->front().shape};
      return;
    }
    for (int i = 0; i < std::ssize(outputs); ++i) {
      outputs[i].storage = static_cast<int>(plan_.storages.size());
      Storage& storage = plan_.storages.emplace_back();
      last_reader_.push_back(-1);
      if (!node.types) continue;
      storage.type = (*node.types)[i];
      outputs[i].shape = storage.type.shape;
      if (holds_objects(storage.type.dtype)) storage.kind = Storage::Kind::tensor;
    }
    if (node.op == "Const") {
      plan_.storages.back().kind = Storage::Kind::constant;
      plan_.storages.back().constant = node.attributes.get<Tensor>("value");
    } else if (node.op == parameter_op) {
      keep_as_tensor(outputs[0].storage);
      plan_.parameters[parameter_index(node)] = outputs[0].storage;
    } else {
      add_instruction(node, outputs);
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
  }

  void add_instruction(const GraphNode& node, const std::vector<Plan::Slot>& outputs) {
    await_before(node);
    const int position = static_cast<int>(plan_.instructions.size());
    Instruction instruction{.kind = kind_of(node), .node = {node.name, node.op}};
    const bool takes_tensors = instruction.kind != Instruction::Kind::kernel;
    if (takes_tensors) {
      prepare_without_kernel(node, instruction);
    } else if (needs_kernel(node)) {
      prepare(Operation(node, *graph_), instruction);
    }
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const bool absorbed = instruction.kernel && instruction.kernel->needs().absorbed_input == i;
      instruction.inputs.push_back(read(node.inputs[i], absorbed ? -1 : position));
      if (absorbed) drop_if_unshared(node.inputs[i]);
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

  /// Weights with a batch norm folded in are a copy, which need not wait for all to be packed.
  void drop_if_unshared(Value constant) {
    if (readers_[constant.node] > 1) return;
    graph_->nodes[constant.node].attributes = {};
    plan_.storages[slots_[constant.node][0].storage].constant = {};
  }

  void prepare(const Operation& operation, Instruction& instruction) {
    instruction.work = estimate_work(operation);
    const bool is_team_awake = plan_.threads > 1 && work_since_team_ < min_parallel_work;
    if (instruction.work >= (is_team_awake ? min_work_for_awake_team : min_parallel_work) &&
        definition_of(operation.op()).family != Family::custom) {
      instruction.threads = plan_.device->team_size();
    }
    work_since_team_ = instruction.threads > 1 ? 0 : work_since_team_ + instruction.work;
    plan_.threads = std::max(plan_.threads, instruction.threads);
    instruction.kernel = plan_.device->prepare(operation, instruction.threads);
  }

  void prepare_without_kernel(const GraphNode& node, Instruction& instruction) {
    using Kind = Instruction::Kind;
    if (definition_of(node.op).family == Family::control) {
      const Control control = Control::of(node);
      for (int i = 0; i < control.bodies(); ++i) {
        instruction.bodies.push_back(std::make_shared<Programs>(
            node.name, control.body(node, i), Placement{plan_.device, {plan_.device}},
            instruction.kind == Kind::stage ? stage_depth_ + 1 : 0));
      }
      // The bodies are compiled later, and may use them all.
      plan_.threads = plan_.device->team_size();
      return;
    }
    instruction.node.attributes = node.attributes;
    if (instruction.kind == Kind::send || instruction.kind == Kind::receive) {
      instruction.key = transfer_key(node.attributes);
    }
  }

  bool is_brief() const {
    double work = 0;
    for (const Instruction& instruction : plan_.instructions) {
      if (instruction.kind != Instruction::Kind::kernel) return false;
      work += instruction.work;
    }
    if (!plan_.device->is_host()) return work < max_unwatched_work && !plan_.replays;
    // The work on a string depends on its length.
    const auto has_strings = [](const Storage& each) { return each.type.dtype == DType::string; };
    return work < min_parallel_work && std::ranges::none_of(plan_.storages, has_strings);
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

  void settle_constants() {
    for (int i = 0; i < std::ssize(plan_.storages); ++i) {
      Storage& storage = plan_.storages[i];
      if (storage.kind != Storage::Kind::constant || storage.stays_on_host) continue;
      storage.constant = last_reader_[i] < 0 ? Tensor() : plan_.device->adopt(storage.constant);
    }
  }

  /// The arena storage that `instruction`, at `position`, may overwrite with its first output.
  std::optional<int> reusable_storage(const Instruction& instruction, int position) const {
    if (!instruction.kernel || !instruction.kernel->needs().reusable_input) return {};
    const int storage = instruction.inputs[*instruction.kernel->needs().reusable_input].storage;
    const bool reusable =
        plan_.storages[storage].kind == Storage::Kind::arena &&
        plan_.storages[instruction.outputs[0]].kind == Storage::Kind::arena &&
        last_reader_[storage] == position &&
        std::ranges::count(instruction.inputs, storage, &Plan::Slot::storage) == 1;
    return reusable ? std::optional(storage) : std::nullopt;
  }

  void release(int index, Instruction& last_reader, ArenaLayout& arena) const {
    const Storage& storage = plan_.storages[index];
    if (storage.kind == Storage::Kind::tensor) last_reader.released.push_back(index);
    if (storage.kind == Storage::Kind::arena)
      arena.release(storage.offset, storage.type.byte_size());
  }

  void lay_out_memory() {
    const int count = static_cast<int>(plan_.instructions.size());
    std::vector<std::vector<int>> ending(count);
    for (int i = 0; i < std::ssize(last_reader_); ++i) {
      if (last_reader_[i] >= 0 && last_reader_[i] < count) ending[last_reader_[i]].push_back(i);
    }
    ArenaLayout arena;
    for (int position = 0; position < count; ++position) {
      Instruction& instruction = plan_.instructions[position];
      const std::optional<int> reused = reusable_storage(instruction, position);
      for (const int output : instruction.outputs) {
        Storage& storage = plan_.storages[output];
        if (storage.kind != Storage::Kind::arena) continue;
        storage.offset = reused && output == instruction.outputs[0]
                             ? plan_.storages[*reused].offset
                             : arena.claim(storage.type.byte_size());
      }
      if (instruction.kernel && instruction.kernel->needs().scratch_bytes > 0) {
        instruction.scratch_offset = arena.claim(instruction.kernel->needs().scratch_bytes);
        arena.release(instruction.scratch_offset, instruction.kernel->needs().scratch_bytes);
      }
      for (const int index : ending[position]) {
        if (index != reused) release(index, instruction, arena);
      }
    }
    plan_.arena_bytes = arena.size();
  }

  Graph* graph_;
  std::vector<int> readers_;
  int stage_depth_;
  Plan plan_;
  double work_since_team_ = 0;
  std::vector<std::vector<Plan::Slot>> slots_;
  /// For each storage, the last instruction that needs it.
  std::vector<int> last_reader_;
  /// The instructions that have started collectives, by the storage of their result.
  std::map<int, int> unawaited_;
  /// Of those that have started since all were last awaited.
  DistinctKeys keys_;
};

}  // namespace

std::shared_ptr<const Plan> compile(const Graph& graph, const DevicePtr& device, int stage_depth) {
  Graph arranged = hoist_collectives(device->optimise(graph));
  if (stage_depth < max_stage_depth) arranged = gather_stages(std::move(arranged));
  return std::make_shared<const Plan>(Compiler(arranged, device, stage_depth).run());
}

}  // namespace troupe

#include "devices/plan/plan_template.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "devices/ops/registry.hpp"
#include "devices/plan/arena.hpp"
#include "devices/plan/collective_order.hpp"
#include "devices/plan/evaluate.hpp"
#include "devices/plan/replays.hpp"
#include "devices/plan/stages.hpp"
#include "devices/shared_constants.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

using Instruction = Plan::Instruction;
using Storage = Plan::Storage;

// About 20 microseconds. Below that, waking a second thread costs more than it saves.
constexpr double min_parallel_work = 600'000;
// Just after a kernel of theirs, the threads still spin, and its results are in their caches.
constexpr double min_work_for_awake_helpers = 60'000;
// An accelerator does this much in about the time that it would take to wait for it.
constexpr double max_unwatched_work = 5e7;
// A stage may turn out to need stages of its own. Each level copies nodes and multiplies the plans
// that are kept, so beyond this one, nodes are evaluated one by one.
constexpr int max_stage_depth = 3;

Graph arrange(const Graph& graph, Device& device, int stage_depth, ShapeTrace* trace) {
  Graph arranged = hoist_collectives(device.optimise(graph, trace));
  for_each_node(arranged, [&](const GraphNode& node) {
    for (const std::int64_t symbol : node.attributes.list<std::int64_t>(pinned_symbols_attribute)) {
      if (trace != nullptr) trace->pin(static_cast<int>(symbol));
    }
  });
  return stage_depth < max_stage_depth ? gather_stages(std::move(arranged)) : arranged;
}

bool is_brief(const Plan& plan) {
  double work = 0;
  for (const Instruction& instruction : plan.instructions) {
    if (instruction.kind != Instruction::Kind::kernel) return false;
    work += instruction.work;
  }
  if (!plan.device->is_host()) return work < max_unwatched_work && !plan.replays;
  // The work on a string depends on its length.
  const auto has_strings = [](const Storage& each) { return each.type.dtype == DType::string; };
  return work < min_parallel_work && std::ranges::none_of(plan.storages, has_strings);
}

/// All plans share one copy of a constant on an accelerator.
Tensor resident_copy(const Tensor& constant, Device& device) {
  if (device.is_host()) return device.adopt(constant);
  Fingerprinter form;
  form.add(device.incarnation());
  return derived_from(constant, form.finish(), [&] { return device.adopt(constant); })
      .reshaped(constant.shape());
}

/// Equal for nodes that need the same kernel at all sizes. Absent if it must have its own.
std::optional<Fingerprint> kernel_key(const GraphNode& node, const Graph& graph) {
  const auto is_large = [](const auto& entry) {
    return std::holds_alternative<GraphPtr>(entry.second);
  };
  if (std::ranges::any_of(node.attributes.entries(), is_large) || has_side_effects(node) ||
      definition_of(node.op).family == Family::custom) {
    return {};
  }
  Fingerprinter key;
  key.add_text(node.op);
  key.add_attributes(node.attributes);
  for (const Value input : node.inputs) {
    key.add(graph.constant(input) != nullptr ? input.node : -1);
    key.add(graph.symbol(input));
    key.add_type(graph.type(input)->dtype, graph.type(input)->shape);
  }
  for (const int symbol : node.symbols) key.add(symbol);
  for (const TensorType& type : *node.types) key.add_type(type.dtype, type.shape);
  return key.finish();
}

/// For each instruction, the first that needs the same kernel. A model's layers repeat each other.
std::vector<int> find_first_alike(const Schedule& schedule, const Graph& graph) {
  std::vector<int> firsts;
  std::unordered_map<Fingerprint, int, Fingerprint::Hash> seen;
  for (const Instruction& instruction : schedule.plan.instructions) {
    const int position = static_cast<int>(firsts.size());
    const auto key =
        instruction.kind == Instruction::Kind::kernel && schedule.plan.device->is_host()
            ? kernel_key(graph.nodes[schedule.nodes[position]], graph)
            : std::nullopt;
    firsts.push_back(key ? seen.try_emplace(*key, position).first->second : position);
  }
  return firsts;
}

/// The storages that some instruction reads at run time, or that are results.
std::vector<bool> find_read_storages(const Plan& plan) {
  std::vector<bool> is_read(plan.storages.size());
  for (const Instruction& instruction : plan.instructions) {
    for (int i = 0; i < std::ssize(instruction.inputs); ++i) {
      const bool is_absorbed =
          instruction.kernel && instruction.kernel->needs().absorbed_input == i;
      if (!is_absorbed) is_read[instruction.inputs[i].storage] = true;
    }
  }
  for (const Plan::Slot& result : plan.results) is_read[result.storage] = true;
  return is_read;
}

}  // namespace

PlanTemplate::PlanTemplate(const Graph& graph, const DevicePtr& device, const Nesting& nesting,
                           ShapeTrace* trace)
    : graph_(arrange(graph, *device, nesting.stage_depth, trace)),
      schedule_(schedule(graph_, device, nesting)),
      first_alike_(find_first_alike(schedule_, graph_)) {
  finish(std::move(schedule_.plan), std::vector(graph_.nodes.size(), true));
}

bool PlanTemplate::is_resizable() const {
  const auto varies = [&](Value input) { return graph_.symbol(input) != no_symbol; };
  return std::ranges::all_of(graph_.nodes, [&](const GraphNode& node) {
    return !node.types || node.symbols.size() == node.types->size() ||
           std::ranges::none_of(node.inputs, varies);
  });
}

void PlanTemplate::resize(const ShapeTrace::Bindings& bindings, const std::vector<bool>& changed) {
  finish(*plan_, retype(bindings, changed));
}

std::size_t PlanTemplate::bytes() const {
  return (graph_.nodes.size() * 4 * sizeof(GraphNode)) + bytes_of(*plan_);
}

std::vector<bool> PlanTemplate::retype(const ShapeTrace::Bindings& bindings,
                                       const std::vector<bool>& changed) {
  std::vector<bool> is_stale(graph_.nodes.size());
  for (std::size_t index = 0; index < is_stale.size(); ++index) {
    GraphNode& node = graph_.nodes[index];
    for (std::size_t i = 0; i < node.symbols.size(); ++i) {
      if (node.symbols[i] == no_symbol || !changed[node.symbols[i]]) continue;
      const ShapeTrace::Binding& binding = *bindings[node.symbols[i]];
      (*node.types)[i] = binding.type;
      if (node.op == shape_constant_op) node.attributes.set("value", binding.value);
      is_stale[index] = true;
    }
  }
  return is_stale;
}

void PlanTemplate::finish(Plan plan, const std::vector<bool>& is_stale) {
  copy_types(plan, is_stale);
  prepare_kernels(plan, is_stale);
  settle_constants(plan, is_stale);
  lay_out_memory(plan);
  plan.replays = Replays::of(plan);
  plan.is_brief = is_brief(plan);
  plan_ = std::make_shared<const Plan>(std::move(plan));
}

void PlanTemplate::copy_types(Plan& plan, const std::vector<bool>& is_stale) const {
  for (std::size_t i = 0; i < plan.storages.size(); ++i) {
    const Value value = schedule_.values[i];
    const TensorType* type = is_stale[value.node] ? graph_.type(value) : nullptr;
    if (type != nullptr) plan.storages[i].type = *type;
  }
  const auto copy_shapes = [&](const std::vector<Value>& values, std::vector<Plan::Slot>& slots) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_stale[values[i].node] && slots[i].shape)
        slots[i].shape = graph_.type(values[i])->shape;
    }
  };
  for (std::size_t i = 0; i < plan.instructions.size(); ++i) {
    const int node = schedule_.nodes[i];
    if (node >= 0) copy_shapes(graph_.nodes[node].inputs, plan.instructions[i].inputs);
  }
  copy_shapes(graph_.results, plan.results);
}

void PlanTemplate::prepare_kernels(Plan& plan, const std::vector<bool>& is_stale) const {
  plan.threads = 1;
  double serial_work = 0;
  for (int i = 0; i < std::ssize(plan.instructions); ++i) {
    const Instruction& instruction = plan.instructions[i];
    // Bodies are compiled later, and may use all threads.
    if (!instruction.bodies.empty()) plan.threads = plan.device->threads();
    if (instruction.kind != Instruction::Kind::kernel) continue;
    const GraphNode& node = graph_.nodes[schedule_.nodes[i]];
    const bool has_changed =
        is_stale[schedule_.nodes[i]] ||
        std::ranges::any_of(node.inputs, [&](Value input) { return is_stale[input.node]; });
    const bool are_helpers_awake = plan.threads > 1 && serial_work < min_parallel_work;
    try {
      prepare_kernel(plan, i, has_changed,
                     are_helpers_awake ? min_work_for_awake_helpers : min_parallel_work);
    } catch (...) {
      rethrow_at(describe(node));
    }
    serial_work = instruction.threads > 1 ? 0 : serial_work + instruction.work;
    plan.threads = std::max(plan.threads, instruction.threads);
  }
}

void PlanTemplate::prepare_kernel(Plan& plan, int position, bool has_changed,
                                  double min_shared_work) const {
  Instruction& instruction = plan.instructions[position];
  const Instruction& first = plan.instructions[first_alike_[position]];
  const GraphNode& node = graph_.nodes[schedule_.nodes[position]];
  std::optional<Operation> operation;
  if (&first != &instruction) {
    if (!first.kernel) return;
    instruction.work = first.work;
  } else if (has_changed) {
    if (!needs_kernel(operation.emplace(node, graph_))) return;
    instruction.work = estimate_work(*operation);
  } else if (!instruction.kernel) {
    return;
  }
  const bool is_shared =
      instruction.work >= min_shared_work && definition_of(node.op).family != Family::custom;
  const int threads = is_shared ? plan.device->threads() : 1;
  if (std::exchange(instruction.threads, threads) == threads && instruction.kernel &&
      (!has_changed || instruction.kernel->needs().fits_any_size)) {
    return;
  }
  if (&first != &instruction && first.threads == threads) {
    instruction.kernel = first.kernel;
  } else {
    instruction.kernel =
        plan.device->prepare(operation ? *operation : operation.emplace(node, graph_), threads);
  }
}

void PlanTemplate::settle_constants(Plan& plan, const std::vector<bool>& is_stale) const {
  const std::vector<bool> is_read = find_read_storages(plan);
  for (std::size_t i = 0; i < plan.storages.size(); ++i) {
    Storage& storage = plan.storages[i];
    if (storage.kind != Storage::Kind::constant) continue;
    const Value value = schedule_.values[i];
    if (!is_read[i]) {
      storage.constant = {};
    } else if (is_stale[value.node] || storage.constant.dtype() == DType::invalid) {
      const Tensor& constant = *graph_.known(value);
      storage.constant = storage.stays_on_host ? constant : resident_copy(constant, *plan.device);
    }
    storage.is_own = graph_.symbol(value) != no_symbol;
  }
}

void PlanTemplate::lay_out_memory(Plan& plan) const {
  ArenaLayout arena;
  for (int position = 0; position < std::ssize(plan.instructions); ++position) {
    Instruction& instruction = plan.instructions[position];
    const Kernel::Needs needs = instruction.kernel ? instruction.kernel->needs() : Kernel::Needs();
    instruction.overwritten = -1;
    if (needs.reusable_input) {
      const int input = instruction.inputs[*needs.reusable_input].storage;
      if (plan.storages[input].kind == plan.storages[instruction.outputs[0]].kind &&
          schedule_.last_readers[input] == position &&
          std::ranges::count(instruction.inputs, input, &Plan::Slot::storage) == 1) {
        instruction.overwritten = input;
      }
    }
    for (const int output : instruction.outputs) {
      Storage& storage = plan.storages[output];
      if (storage.kind != Storage::Kind::arena) continue;
      storage.offset = instruction.overwritten >= 0 && output == instruction.outputs[0]
                           ? plan.storages[instruction.overwritten].offset
                           : arena.claim(storage.type.byte_size());
    }
    instruction.scratch_offset = needs.scratch_bytes > 0 ? arena.claim(needs.scratch_bytes) : 0;
    if (needs.scratch_bytes > 0) arena.release(instruction.scratch_offset, needs.scratch_bytes);
    for (const int index : schedule_.endings[position]) {
      const Storage& storage = plan.storages[index];
      if (index != instruction.overwritten) arena.release(storage.offset, storage.type.byte_size());
    }
  }
  plan.arena_bytes = arena.size();
}

std::shared_ptr<const Plan> compile(const Graph& graph, const DevicePtr& device) {
  return PlanTemplate(graph, device, {}, nullptr).plan();
}

std::size_t bytes_of(const Plan& plan) {
  constexpr std::size_t bytes_per_kernel = 768;
  std::size_t bytes = sizeof(Plan);
  for (const Storage& storage : plan.storages) {
    // A kernel may have packed a shape constant, so it counts even if no run reads it.
    bytes += sizeof(Storage) + (storage.is_own ? storage.type.byte_size() : 0);
  }
  for (const Instruction& instruction : plan.instructions) {
    bytes +=
        sizeof(Instruction) + bytes_per_kernel + (instruction.inputs.size() * sizeof(Plan::Slot));
  }
  return bytes;
}

}  // namespace troupe

#include "devices/plan/compile/plan_template.hpp"

#include <algorithm>
#include <utility>

#include "devices/core/shared_constants.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/compile/arena.hpp"
#include "devices/plan/compile/graph_capture.hpp"
#include "devices/plan/passes/collective_order.hpp"
#include "devices/plan/passes/dynamic_regions.hpp"
#include "devices/plan/passes/evaluate.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Instruction = Plan::Instruction;
using Storage = Plan::Storage;

// Just after a parallel kernel, the pool's threads still spin and have its results in their caches,
// so less work is worth sharing.
constexpr double min_work_for_awake_pool = 60'000;
// A GPU does this much work in about the time that waiting for it would take.
constexpr double max_inline_gpu_work = 5e7;
// A dynamic region may contain further ones. Each level copies nodes and multiplies the cached
// plans, so beyond this depth, nodes are evaluated one by one.
constexpr int max_region_depth = 3;

Graph optimise_for(const Graph& graph, Device& device, int region_depth, ShapeTrace* trace) {
  Graph optimised = hoist_collectives(device.optimise(graph, trace));
  for_each_node(optimised, [&](const GraphNode& node) {
    for (const std::int64_t symbol : node.attributes.list<std::int64_t>(pinned_symbols_attribute)) {
      if (trace != nullptr) trace->pin(static_cast<int>(symbol));
    }
  });
  return region_depth < max_region_depth ? outline_dynamic_regions(std::move(optimised))
                                         : optimised;
}

/// Whether all types that can change have symbols.
bool has_all_symbols(const Graph& graph) {
  const auto varies = [&](Value input) { return graph.symbol(input) != no_symbol; };
  return std::ranges::all_of(graph.nodes, [&](const GraphNode& node) {
    return !node.types || node.symbols.size() == node.types->size() ||
           std::ranges::none_of(node.inputs, varies);
  });
}

Operation operation_of(const Plan& plan, const Instruction& instruction) {
  std::vector<Operand> operands;
  operands.reserve(instruction.inputs.size());
  for (const auto& [storage, type, is_known] : instruction.inputs) {
    operands.push_back({plan.types[type], is_known ? &plan.constant_of(storage) : nullptr});
  }
  Types outputs;
  outputs.reserve(instruction.outputs.size());
  for (const int output : instruction.outputs) outputs.push_back(plan.type_of(output));
  Operation operation(instruction.node, std::move(operands));
  operation.set_outputs(std::move(outputs));
  return operation;
}

/// Each shape constant has its own entry in `changed_types`, which is set when its value changes.
void prepare_kernel(Plan& plan, int position, const std::vector<bool>& changed_types,
                    double min_shared_work) {
  const Instruction& instruction = plan.instructions[position];
  Plan::Launch& launch = plan.launches[position];
  const Plan::Launch& first = plan.launches[plan.schedule->first_same_kernel[position]];
  const auto threads_for = [&](double work) {
    return work >= min_shared_work ? plan.device->threads() : 1;
  };
  if (&first != &launch && (!first.kernel || first.threads == threads_for(first.work))) {
    launch = first;
    return;
  }
  const bool has_changed =
      std::ranges::any_of(instruction.inputs,
                          [&](const auto& in) { return changed_types[in.type]; }) ||
      std::ranges::any_of(instruction.outputs,
                          [&](int out) { return changed_types[plan.storages[out].type]; });
  if (launch.kernel && !has_changed && launch.threads == threads_for(launch.work)) return;
  const Operation operation = operation_of(plan, instruction);
  if (!needs_kernel(operation)) return;
  launch.work = estimate_work(operation);
  const bool is_custom = operation.definition().family == Family::custom;
  const int threads = is_custom ? 1 : threads_for(launch.work);
  const bool still_fits = std::exchange(launch.threads, threads) == threads && launch.kernel &&
                          (!has_changed || launch.kernel->needs().fits_any_size);
  if (!still_fits) launch.kernel = plan.device->prepare(operation, threads);
}

void prepare_kernels(Plan& plan, const std::vector<bool>& changed_types) {
  plan.threads = 1;
  double serial_work = 0;
  for (int i = 0; i < std::ssize(plan.instructions); ++i) {
    const Instruction& instruction = plan.instructions[i];
    if (instruction.kind != Instruction::Kind::kernel) {
      // Bodies are compiled later, and may use all threads.
      if (!instruction.bodies.empty()) plan.threads = plan.device->threads();
      continue;
    }
    const bool is_pool_awake = plan.threads > 1 && serial_work < min_parallel_work;
    try {
      prepare_kernel(plan, i, changed_types,
                     is_pool_awake ? min_work_for_awake_pool : min_parallel_work);
    } catch (...) {
      rethrow_with_context(describe(instruction.node));
    }
    const Plan::Launch& launch = plan.launches[i];
    serial_work = launch.threads > 1 ? 0 : serial_work + launch.work;
    plan.threads = std::max(plan.threads, launch.threads);
  }
}

/// Copies to a GPU the constants that its kernels read. All plans share one copy of each.
void upload_constants(Plan& plan, const std::vector<bool>& changed_types) {
  std::vector<bool> is_read(plan.storages.size());
  for (const Instruction& instruction : plan.instructions) {
    const auto& kernel = plan.launch_of(instruction).kernel;
    static const Kernel::Needs none;
    const Kernel::Needs& needs = kernel ? kernel->needs() : none;
    for (int i = 0; i < needs.first_host_input.value_or(std::ssize(instruction.inputs)); ++i) {
      if (needs.prepacked_input != i) is_read[instruction.inputs[i].storage] = true;
    }
  }
  for (const Plan::StorageRef& result : plan.results) is_read[result.storage] = true;
  Fingerprinter recipe;
  recipe.add(plan.device->incarnation());
  plan.uploads.resize(plan.storages.size());
  for (int i = 0; i < std::ssize(plan.storages); ++i) {
    const Storage& storage = plan.storages[i];
    if (storage.kind != Storage::Kind::constant) continue;
    Tensor& copy = plan.uploads[i];
    if (!is_read[i] || changed_types[storage.type]) copy = {};
    if (!is_read[i] || copy.dtype() != DType::invalid) continue;
    const Tensor& constant = plan.constant_of(i);
    const auto upload = [&] { return plan.device->adopt(constant); };
    copy = storage.stays_on_host
               ? constant
               : derived_from(constant, recipe.finish(), upload).reshaped(constant.shape());
  }
}

int find_overwritten(const Plan& plan, int position) {
  const Instruction& instruction = plan.instructions[position];
  const auto& kernel = plan.launches[position].kernel;
  if (!kernel || !kernel->needs().reusable_input) return -1;
  const int input = instruction.inputs[*kernel->needs().reusable_input].storage;
  const bool is_free =
      plan.storages[input].kind == plan.storages[instruction.outputs[0]].kind &&
      plan.schedule->last_readers[input] == position &&
      std::ranges::count(instruction.inputs, input, &Plan::StorageRef::storage) == 1;
  return is_free ? input : -1;
}

void lay_out_memory(Plan& plan) {
  std::vector<std::size_t> sizes;
  sizes.reserve(plan.types.size());
  for (const TensorType& type : plan.types) sizes.push_back(type.byte_size());
  ArenaLayout arena;
  for (int position = 0; position < std::ssize(plan.instructions); ++position) {
    const std::vector<int>& outputs = plan.instructions[position].outputs;
    Plan::Launch& launch = plan.launches[position];
    launch.overwritten = find_overwritten(plan, position);
    for (const int output : outputs) {
      const Storage& storage = plan.storages[output];
      if (storage.kind != Storage::Kind::arena) continue;
      plan.offsets[output] = launch.overwritten >= 0 && output == outputs[0]
                                 ? plan.offsets[launch.overwritten]
                                 : arena.claim(sizes[storage.type]);
    }
    const std::size_t scratch_bytes = launch.kernel ? launch.kernel->needs().scratch_bytes : 0;
    launch.scratch_offset = scratch_bytes > 0 ? arena.claim(scratch_bytes) : 0;
    if (scratch_bytes > 0) arena.release(launch.scratch_offset, scratch_bytes);
    for (const int index : plan.schedule->arena_releases[position]) {
      if (index == launch.overwritten) continue;
      arena.release(plan.offsets[index], sizes[plan.storages[index].type]);
    }
  }
  plan.arena_bytes = arena.size();
}

bool is_inexpensive(const Plan& plan) {
  const auto is_kernel = [](const auto& each) { return each.kind == Instruction::Kind::kernel; };
  double work = 0;
  for (const Plan::Launch& launch : plan.launches) work += launch.work;
  // The work on a string depends on its length.
  const bool is_short = plan.device->is_host() ? work < min_parallel_work &&
                                                     std::ranges::count(plan.types, DType::string,
                                                                        &TensorType::dtype) == 0
                                               : work < max_inline_gpu_work && !plan.graph_captures;
  return is_short && std::ranges::all_of(plan.instructions, is_kernel);
}

std::shared_ptr<const Plan> finish_plan(Plan plan, const std::vector<bool>& changed_types) {
  prepare_kernels(plan, changed_types);
  if (!plan.device->is_host()) upload_constants(plan, changed_types);
  lay_out_memory(plan);
  plan.graph_captures = GraphCaptureCache::of(plan);
  plan.is_inexpensive = is_inexpensive(plan);
  return std::make_shared<const Plan>(std::move(plan));
}

}  // namespace

PlanTemplate::PlanTemplate(const Graph& graph, const DevicePtr& device, const Nesting& nesting,
                           ShapeTrace* trace) {
  const Graph optimised = optimise_for(graph, *device, nesting.region_depth, trace);
  is_resizable_ = has_all_symbols(optimised);
  const auto made = std::make_shared<Schedule>(schedule(optimised, device, nesting));
  Plan plan{.device = device,
            .schedule = made,
            .storages = made->storages,
            .instructions = made->instructions,
            .parameters = made->parameters,
            .results = made->results,
            .types = std::move(made->types),
            .shape_constants = std::move(made->shape_constants),
            .launches = std::vector<Plan::Launch>(made->instructions.size()),
            .offsets = std::vector<std::size_t>(made->storages.size())};
  const std::vector all_types(plan.types.size(), true);
  plan_ = finish_plan(std::move(plan), all_types);
}

void PlanTemplate::resize(const ShapeTrace& trace) {
  Plan plan = *plan_;
  std::vector<bool> changed_types(plan.types.size());
  for (std::size_t i = 0; i < plan.types.size(); ++i) {
    const int symbol = plan.schedule->type_symbols[i];
    changed_types[i] = trace.has_changed(symbol);
    if (changed_types[i]) plan.types[i] = trace.binding(symbol).type;
  }
  for (std::size_t i = 0; i < plan.shape_constants.size(); ++i) {
    const int symbol = plan.schedule->shape_constant_symbols[i];
    if (trace.has_changed(symbol)) plan.shape_constants[i] = trace.binding(symbol).value;
  }
  plan_ = finish_plan(std::move(plan), changed_types);
}

std::size_t PlanTemplate::bytes() const {
  return (plan_->instructions.size() * 3 * sizeof(Instruction)) +
         (plan_->storages.size() * sizeof(Storage)) + bytes_of(*plan_);
}

std::shared_ptr<const Plan> compile(const Graph& graph, const DevicePtr& device) {
  return PlanTemplate(graph, device, {}, nullptr).plan();
}

std::size_t bytes_of(const Plan& plan) {
  constexpr std::size_t bytes_per_launch = 512;
  std::size_t bytes = sizeof(Plan) + (plan.launches.size() * bytes_per_launch) +
                      (plan.types.size() * sizeof(TensorType)) +
                      (plan.uploads.size() * sizeof(Tensor));
  for (const Tensor& constant : plan.shape_constants)
    bytes += sizeof(Tensor) + constant.byte_size();
  return bytes;
}

}  // namespace troupe

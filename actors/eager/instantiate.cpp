#include "actors/eager/instantiate.hpp"

#include <algorithm>
#include <charconv>

#include "actors/eager/resources.hpp"
#include "devices/ops/communication/collective.hpp"
#include "devices/ops/state/tables.hpp"
#include "devices/ops/support/rows.hpp"
#include "devices/plan/execute/run_inline.hpp"
#include "devices/plan/partition/placer.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Axes and shapes are this small. An op that needs a larger value is bound anew in each run.
bool can_be_folded(const Tensor& value) {
  constexpr std::int64_t max_folded_elements = 64;
  return value.shape().elements() <= max_folded_elements;
}

bool is_variable(const HandleDataPtr& handle) {
  return handle->kind == HandleData::Kind::variable;
}

DevicePtr shared(const Device* device, const Placement& placement) {
  return *std::ranges::find(placement.devices, device, &DevicePtr::get);
}

/// A tensor array or a stack changes in place, and so must stay within the run that has made it.
bool makes_mutable_variants(const Graph& graph) {
  bool is_found = false;
  for_each_node(graph, [&](const GraphNode& node) {
    is_found |= node.op.starts_with("TensorArrayV") || node.op == "StackV2";
  });
  return is_found;
}

/// Ties `graph` to its inputs' devices and variables.
std::shared_ptr<PlacedCall> place_function(Graph graph, const EagerOperation& operation,
                                           const Placement& placement) {
  const std::span inputs = operation.inputs;
  auto declarations = number_declarations(graph, inputs, operation.name());
  std::map<int, GraphNode> handles;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!is_variable(inputs[i])) continue;
    const auto first = std::ranges::find(inputs, inputs[i]->storage, &HandleData::storage);
    handles[i] = variable_handle(CachedKernel::variable_name(first - inputs.begin()));
    if (inputs[i]->is_table()) handles[i].attributes = inputs[i]->resource->declaration->attributes;
  }
  Graph bound = bind_variables(graph, handles);
  // The graph starts with one node for each input.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // Any CPU device can read a variant where it is.
    if (inputs[i]->device == nullptr || inputs[i]->value.dtype() == DType::variant) continue;
    bound.nodes[i].device = inputs[i]->device->full_name();
  }
  auto placed = std::make_shared<PlacedCall>(std::string(operation.name()), bound, placement);
  placed->may_return_variants = !makes_mutable_variants(bound);
  placed->declarations = std::move(declarations);
  placed->variable_device =
      (operation.device.empty() ? placement.devices.front() : placement.target).get();
  placed->table_device = placement.devices.front().get();
  return placed;
}

std::shared_ptr<CachedKernel> compile_for(std::shared_ptr<PlacedCall> placed,
                                          const EagerOperation& operation,
                                          const Arguments& arguments, const Placement& placement,
                                          ResourceManager& resources) {
  auto kernel = std::make_shared<CachedKernel>();
  kernel->device = placement.target.get();
  kernel->placed = std::move(placed);
  const bool collects_graphs = operation.collects_metadata && operation.function != nullptr;
  kernel->program =
      bind_to_variables(*kernel, with_declared(operation.inputs, *kernel->placed, resources))
          ->bind(non_variable_arguments(operation, arguments), collects_graphs)
          .program;
  return kernel;
}

class OpInstantiator {
 public:
  OpInstantiator(const EagerOperation& operation, const Arguments& arguments,
                 std::span<const int> constants)
      : operation_(&operation), arguments_(&arguments), node_(operation.node()) {
    for (int i = 0; i < std::ssize(operation.inputs); ++i) {
      node_.inputs.push_back(graph_.add_parameter("input"));
      graph_.nodes.back().types = Types{type_of(arguments[i])};
      if (std::ranges::count(constants, i) == 0) continue;
      // The kernel outlasts the call, and the caller may overwrite memory that it has lent.
      const Tensor value = to_host(arguments[i]);
      node_.inputs.back() = graph_.add_constant(
          "input", holds_objects(value.dtype()) ? value : TensorBuilder::copy_of(value).tensor);
    }
  }

  std::shared_ptr<CachedKernel> run(Placement placement, ResourceManager& resources,
                                    KernelCache& cache) {
    if (const auto needed = with_context(describe(node_), [&] { return infer(); })) {
      return std::make_shared<CachedKernel>(
          CachedKernel{.needed_input = needed, .resizable_node = node_if_resizable()});
    }
    placement.target = choose(placement);
    node_.types.reset();
    if (operation_->op->has(Trait::random)) cache.attach_stream(node_);
    const int position = graph_.add(node_).node;
    for (int i = 0; i < operation_->outputs; ++i) graph_.results.push_back({position, i});

    auto kernel = compile_for(place_function(graph_, *operation_, placement), *operation_,
                              *arguments_, placement, resources);
    const std::span inputs = operation_->inputs;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const Device* device = inputs[i]->device;
      if (device != nullptr && device != kernel->device && !is_variable(inputs[i])) {
        kernel->misplaced.push_back(i);
      }
    }
    const auto is_in_place = [&](const HandleDataPtr& input) {
      const Device* device = input->device;
      return !is_variable(input) && (device == nullptr || device->is_host() ||
                                     device == kernel->program->parts[0].plan->device.get());
    };
    if (std::ranges::all_of(inputs, is_in_place) && kernel->program->parts.size() == 1 &&
        kernel->placed->declarations.empty()) {
      // Its output counts as on the op's device, but an identity of a counter stays on the host.
      const auto& plan = kernel->program->parts[0].plan;
      if (!plan->instructions.empty() || plan->device.get() == kernel->device) {
        kernel->single_kernel = SingleKernelPlan::of(plan);
      }
    }
    if (kernel->single_kernel && !has_asked_accelerator_ &&
        kernel->single_kernel->is_resizable_as(node_)) {
      kernel->resizable_node = node_if_resizable();
    }
    return kernel;
  }

 private:
  Family family() const { return operation_->op->family; }

  /// Null for an op with state, or one that the compiler rewrites for some values of its inputs.
  std::shared_ptr<const GraphNode> node_if_resizable() const {
    const OpDefinition& op = *operation_->op;
    const bool is_plain = op.has(Trait::identity) || family() == Family::view ||
                          (family() >= Family::rearrange && family() <= Family::own_kernel);
    if (!is_plain || op.has_side_effects || op.has(Trait::random) || node_.op.starts_with("Xla") ||
        std::ranges::any_of(arguments_->values(), holds_objects, &Tensor::dtype)) {
      return nullptr;
    }
    return std::make_shared<const GraphNode>(node_);
  }

  /// Gives the node its types, or returns the input whose value the shape rule needs.
  std::optional<int> infer() {
    operation_->op->check_node(node_);
    if (is_variant_arithmetic()) {
      node_.attributes.set("T", DType::variant);
      return {};
    }
    operation_->op->check_dtypes(Operation(node_, graph_));
    if (declares_resource(node_.op)) return check_declaration();
    if (!operation_->inputs.empty() && is_variable(operation_->inputs[0])) adapt_to_resource();
    // A collective takes variables as ordering tokens.
    const bool rejects_variables = !is_collective(node_.op);
    if (family() <= Family::metadata || family() == Family::control) return {};
    require(!rejects_variables || std::ranges::none_of(operation_->inputs, is_variable),
            "it takes no variable, but its value");
    try {
      node_.types = infer_types(Operation(node_, graph_));
    } catch (const ValueNeeded& needed) {
      if (needed.input >= 0 && can_be_folded((*arguments_)[needed.input])) return needed.input;
    }
    return {};
  }

  /// The compiler replaces these two ops if their T is variant.
  bool is_variant_arithmetic() const {
    return (node_.op == "AddN" || node_.op == "ZerosLike") && !operation_->inputs.empty() &&
           node_.attributes.get("T", DType::variant) == DType::variant &&
           std::ranges::all_of(operation_->inputs, [](const HandleDataPtr& input) {
             return input->value.dtype() == DType::variant;
           });
  }

  /// Returns an input that must be a constant, as the keys that a dense table reserves must.
  std::optional<int> check_declaration() const {
    for (const OpSchema::AttributeSpec& spec : operation_->op->attributes) {
      require(spec.default_value || node_.attributes.has(spec.name), "attribute '{}' is missing",
              spec.name);
    }
    for (int i = 0; i < std::ssize(node_.inputs); ++i) {
      require(!is_variable(operation_->inputs[i]), "it takes no variable, but its value");
      if (graph_.constant(node_.inputs[i]) == nullptr) return i;
    }
    return {};
  }

  /// In TensorFlow, an anonymous variable is an empty vector until it is assigned.
  void read_unassigned(const Declaration& variable) {
    const DType dtype = variable.attributes.get("dtype", DType::invalid);
    if (size_of(dtype) == 0) return;
    const DType wanted = node_.attributes.get("dtype", dtype);
    require(wanted == dtype, "the variable holds {}, not {}", dtype, wanted);
    node_ = {node_.name, "Const", {}, {{"value", Tensor::build(dtype, {0}, [](void*) {})}}};
  }

  /// Applies the rules that depend on the resource which is the op's first input.
  void adapt_to_resource() {
    const HandleData& handle = *operation_->inputs[0];
    const Declaration* declared = handle.resource ? handle.resource->declaration.get() : nullptr;
    const bool is_anonymous = declared != nullptr && declared->is_anonymous();
    DType held = (*arguments_)[0].dtype();
    if (is_anonymous && node_.op == "DestroyResourceOp") {
      // As in TensorFlow, it lasts until its last handle is dropped.
      node_ = {node_.name, "NoOp"};
    } else if (is_anonymous && node_.op == "ReadVariableOp" && held == DType::invalid) {
      read_unassigned(*declared);
    }
    if (node_.op != "AssignVariableOp" || handle.is_table()) return;
    require(!is_variable(operation_->inputs[1]), "a handle cannot be a variable's value");
    const Tensor& value = (*arguments_)[1];
    if (held != DType::invalid && node_.attributes.get("validate_shape", false)) return;
    if (declared != nullptr) held = declared->attributes.get("dtype", held);
    require(held == DType::invalid || held == value.dtype(), "cannot assign {} to a variable of {}",
            to_string(type_of(value)), held);
  }

  /// Unless a device is named, a collective stays where its first input is.
  bool suits_collective(const Device& accelerator) const {
    const std::span inputs = operation_->inputs;
    return !operation_->device.empty() || (!inputs.empty() && inputs[0]->device == &accelerator);
  }

  DevicePtr choose(const Placement& placement) {
    const auto variable = std::ranges::find_if(operation_->inputs, is_variable);
    if (variable != operation_->inputs.end()) return shared((*variable)->device, placement);
    const bool avoids_accelerators =
        operation_->device.empty() &&
        std::ranges::any_of(arguments_->values(), holds_objects, &Tensor::dtype);
    DevicePtr device = choose_device(placement.devices, operation_->device, placement.is_soft,
                                     node_.op, [&](const Device& each) {
                                       if (each.is_host()) return true;
                                       has_asked_accelerator_ = true;
                                       if (is_collective(node_.op)) return suits_collective(each);
                                       if (declares_table(node_.op)) return false;
                                       if (family() <= Family::view) return !avoids_accelerators;
                                       return node_.types && each.accepts(Operation(node_, graph_));
                                     });
    node_.device = device->full_name();
    return device;
  }

  const EagerOperation* operation_;
  const Arguments* arguments_;
  GraphNode node_;
  Graph graph_;
  /// If so, other sizes may be placed elsewhere.
  bool has_asked_accelerator_ = false;
};

/// What an op's caller is told if the op cannot be compiled.
Status failure_of_op(Status status, const EagerOperation& operation) {
  const Resource* resource =
      operation.inputs.empty() ? nullptr : operation.inputs[0]->resource.get();
  const Declaration* declared = resource != nullptr ? resource->declaration.get() : nullptr;
  // Kernels are shared between resources, and so know them only by number.
  const std::string number = "'" + CachedKernel::variable_name(0) + "'";
  if (const std::size_t at = status.message.find(number);
      declared != nullptr && at != std::string::npos) {
    status.message.replace(at, number.size(), "'" + declared->name + "'");
  }
  // TensorFlow's tables have kernels for the ops that they do not implement.
  if (status.code != Code::unimplemented || (declared != nullptr && declared->is_table))
    return status;
  return {Code::not_found, "no kernel fits: " + status.message};
}

}  // namespace

std::size_t CachedKernel::variable_input(const std::string& name) {
  std::size_t input = 0;
  if (!name.starts_with('#') ||
      std::from_chars(name.data() + 1, name.data() + name.size(), input).ec != std::errc()) {
    fail(Code::unimplemented, "variable '{}' is not among the function's inputs", name);
  }
  return input;
}

std::shared_ptr<CachedKernel> instantiate(const EagerOperation& operation,
                                          const Arguments& arguments,
                                          std::span<const int> constants, Placement placement,
                                          ResourceManager& resources, KernelCache& cache,
                                          std::shared_ptr<PlacedCall> placed) {
  if (operation.op != nullptr) {
    try {
      return OpInstantiator(operation, arguments, constants)
          .run(std::move(placement), resources, cache);
    } catch (const Error& error) {
      throw Error(failure_of_op(error.status(), operation));
    }
  }
  operation.function->check_dtypes(operation.inputs);
  placement.target = choose_device(placement.devices, operation.device, placement.is_soft,
                                   operation.name(), [](const Device&) { return true; });
  auto kernel = with_context(fmt::format("function '{}'", operation.name()), [&] {
    if (!placed) placed = place_function(operation.function->graph, operation, placement);
    return compile_for(placed, operation, arguments, placement, resources);
  });
  kernel->function = operation.function->id;
  if (!is_inexpensive(*kernel->program)) {
    const auto results_only = std::make_shared<Program>();
    results_only->results = kernel->program->results;
    kernel->program = results_only;
  }
  return kernel;
}

CachedKernelPtr resize(const CachedKernelPtr& similar, const Arguments& arguments,
                       std::span<const int> constants) {
  if (const auto needed = similar->needed_input) {
    return can_be_folded(arguments[*needed]) ? similar : nullptr;
  }
  auto plan = similar->single_kernel.value().resized(*similar->resizable_node, arguments.values(),
                                                     constants);
  if (!plan) return nullptr;
  auto kernel = std::make_shared<CachedKernel>();
  kernel->device = similar->device;
  kernel->single_kernel = std::move(plan);
  kernel->misplaced = similar->misplaced;
  return kernel;
}

std::vector<HandleDataPtr> with_declared(std::span<const HandleDataPtr> inputs,
                                         const PlacedCall& placed, ResourceManager& resources) {
  std::vector<HandleDataPtr> handles(inputs.begin(), inputs.end());
  for (const DeclarationPtr& declared : placed.declarations) {
    handles.push_back(resources.declare(
        declared, declared->is_table ? placed.table_device : placed.variable_device));
  }
  return handles;
}

std::shared_ptr<BoundFunction> bind_to_variables(const CachedKernel& kernel,
                                                 std::span<const HandleDataPtr> inputs) {
  return std::make_shared<BoundFunction>(kernel.placed, [&](const std::string& name) {
    const std::size_t input = CachedKernel::variable_input(name);
    require(input < inputs.size() && is_variable(inputs[input]), "there is no variable '{}'", name);
    return storage_named(*inputs[input], name);
  });
}

std::vector<Tensor> non_variable_arguments(const EagerOperation& operation,
                                           const Arguments& arguments) {
  std::vector<Tensor> tensors;
  tensors.reserve(operation.inputs.size());
  for (std::size_t i = 0; i < operation.inputs.size(); ++i) {
    if (!is_variable(operation.inputs[i])) tensors.push_back(arguments[i]);
  }
  return tensors;
}

}  // namespace troupe

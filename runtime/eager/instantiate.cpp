#include "runtime/eager/instantiate.hpp"

#include <algorithm>
#include <charconv>

#include "devices/ops/communication/collective.hpp"
#include "devices/plan/execute/run_inline.hpp"
#include "messages/fail.hpp"
#include "runtime/placement.hpp"

namespace troupe {
namespace {

// Axes and shapes are this small. An op that needs a larger value is bound anew in each run.
constexpr std::int64_t max_folded_elements = 64;

bool is_variable(const SlotPtr& slot) {
  return slot->kind == Slot::Kind::variable;
}

DevicePtr shared(const Device* device, const Placement& placement) {
  return *std::ranges::find(placement.devices, device, &DevicePtr::get);
}

/// Ties `graph` to its inputs' devices and variables.
std::shared_ptr<PlacedFunction> routine_for(const Graph& graph, const Request& request,
                                            const Placement& placement) {
  const std::span inputs = request.inputs;
  std::map<int, GraphNode> handles;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!is_variable(inputs[i])) continue;
    const auto first = std::ranges::find(inputs, inputs[i]->storage, &Slot::storage);
    handles[i] = variable_handle(Instance::variable_name(first - inputs.begin()));
  }
  Graph bound = bind_variables(graph, handles);
  // It starts with one node for each input.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->device != nullptr) bound.nodes[i].device = inputs[i]->device->full_name();
  }
  return std::make_shared<PlacedFunction>(std::string(request.name()), bound, placement);
}

std::shared_ptr<Instance> compile_for(std::shared_ptr<PlacedFunction> routine,
                                      const Request& request, const Arguments& arguments,
                                      const Placement& placement) {
  auto instance = std::make_shared<Instance>();
  instance->device = placement.target.get();
  instance->routine = std::move(routine);
  const bool collects_graphs = request.collects_metadata && request.function != nullptr;
  instance->program = callable_of(*instance, request.inputs)
                          ->bind(plain_arguments(request, arguments), collects_graphs)
                          .program;
  return instance;
}

class OpInstantiator {
 public:
  OpInstantiator(const Request& request, const Arguments& arguments, std::span<const int> constants)
      : request_(&request), arguments_(&arguments), node_(request.node()) {
    for (int i = 0; i < std::ssize(request.inputs); ++i) {
      node_.inputs.push_back(graph_.add_parameter("input"));
      graph_.nodes.back().types = Types{type_of(arguments[i])};
      if (std::ranges::count(constants, i) == 0) continue;
      node_.inputs.back() = graph_.add_constant("input", to_host(arguments[i]));
    }
  }

  std::shared_ptr<Instance> run(Placement placement, int outputs) {
    if (const auto needed = at(describe(node_), [&] { return infer(); })) {
      return std::make_shared<Instance>(Instance{.needed_input = needed});
    }
    placement.target = choose(placement);
    node_.types.reset();
    const int position = graph_.add(node_).node;
    for (int i = 0; i < outputs; ++i) graph_.results.push_back({position, i});

    auto instance =
        compile_for(routine_for(graph_, *request_, placement), *request_, *arguments_, placement);
    const std::span inputs = request_->inputs;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const Device* device = inputs[i]->device;
      if (device != nullptr && device != instance->device && !is_variable(inputs[i])) {
        instance->misplaced.push_back(i);
      }
    }
    const auto is_in_place = [&](const SlotPtr& input) {
      const Device* device = input->device;
      return !is_variable(input) && (device == nullptr || device->is_host() ||
                                     device == instance->program->parts[0].plan->device.get());
    };
    if (std::ranges::all_of(inputs, is_in_place) && instance->program->parts.size() == 1) {
      instance->single_kernel = SingleKernelPlan::of(instance->program->parts[0].plan);
    }
    return instance;
  }

 private:
  Family family() const { return request_->op->family; }

  /// Gives the node its types, or returns the input whose value that takes.
  std::optional<int> infer() {
    request_->op->check_node(node_);
    request_->op->check_dtypes(Operation(node_, graph_));
    // A collective takes variables as ordering tokens.
    const bool is_plain = !is_collective(node_.op);
    if (family() <= Family::metadata || family() == Family::control) return {};
    require(!is_plain || std::ranges::none_of(request_->inputs, is_variable),
            "it takes no variable, but its value");
    try {
      node_.types = infer_types(Operation(node_, graph_));
    } catch (const ValueNeeded& needed) {
      if (needed.input >= 0 &&
          (*arguments_)[needed.input].shape().elements() <= max_folded_elements) {
        return needed.input;
      }
    }
    return {};
  }

  /// Unless a device is named, a collective stays where its first input is.
  bool suits_collective(const Device& accelerator) const {
    const std::span inputs = request_->inputs;
    return !request_->device.empty() || (!inputs.empty() && inputs[0]->device == &accelerator);
  }

  DevicePtr choose(const Placement& placement) {
    const auto variable = std::ranges::find_if(request_->inputs, is_variable);
    if (variable != request_->inputs.end()) return shared((*variable)->device, placement);
    const bool avoids_accelerators =
        request_->device.empty() &&
        std::ranges::count(arguments_->values(), DType::string, &Tensor::dtype) > 0;
    DevicePtr device = choose_device(placement.devices, request_->device, placement.is_soft,
                                     node_.op, [&](const Device& each) {
                                       if (each.is_host()) return true;
                                       if (is_collective(node_.op)) return suits_collective(each);
                                       if (family() <= Family::view) return !avoids_accelerators;
                                       return node_.types && each.accepts(Operation(node_, graph_));
                                     });
    node_.device = device->full_name();
    return device;
  }

  const Request* request_;
  const Arguments* arguments_;
  GraphNode node_;
  Graph graph_;
};

}  // namespace

std::size_t Instance::variable_input(const std::string& name) {
  std::size_t input = 0;
  if (!name.starts_with('#') ||
      std::from_chars(name.data() + 1, name.data() + name.size(), input).ec != std::errc()) {
    fail(Code::unimplemented, "variable '{}' is not among the function's inputs", name);
  }
  return input;
}

std::shared_ptr<Instance> instantiate(const Request& request, const Arguments& arguments,
                                      std::span<const int> constants, Placement placement,
                                      std::shared_ptr<PlacedFunction> routine) {
  if (request.op != nullptr) {
    try {
      return OpInstantiator(request, arguments, constants)
          .run(std::move(placement), request.outputs);
    } catch (const Error& error) {
      if (error.code() != Code::unimplemented) throw;
      fail(Code::not_found, "no kernel fits: {}", error.status().message);
    }
  }
  placement.target = choose_device(placement.devices, request.device, placement.is_soft,
                                   request.name(), [](const Device&) { return true; });
  auto instance = at(fmt::format("function '{}'", request.name()), [&] {
    if (!routine) routine = routine_for(request.function->graph, request, placement);
    return compile_for(routine, request, arguments, placement);
  });
  instance->function = request.function->id;
  if (!is_inexpensive(*instance->program)) {
    const auto outline = std::make_shared<Program>();
    outline->results = instance->program->results;
    instance->program = outline;
  }
  return instance;
}

std::shared_ptr<BoundFunction> callable_of(const Instance& instance,
                                           std::span<const SlotPtr> inputs) {
  return std::make_shared<BoundFunction>(instance.routine, [&](const std::string& name) {
    const std::size_t input = Instance::variable_input(name);
    require(input < inputs.size() && is_variable(inputs[input]), "there is no variable '{}'", name);
    return inputs[input]->storage;
  });
}

std::vector<Tensor> plain_arguments(const Request& request, const Arguments& arguments) {
  std::vector<Tensor> plain;
  plain.reserve(request.inputs.size());
  for (std::size_t i = 0; i < request.inputs.size(); ++i) {
    if (!is_variable(request.inputs[i])) plain.push_back(arguments[i]);
  }
  return plain;
}

}  // namespace troupe

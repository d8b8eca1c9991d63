#include "runtime/remote/cut.hpp"

#include <algorithm>

#include "devices/ops/array/literal.hpp"
#include "devices/ops/communication/transfer.hpp"
#include "devices/plan/passes/functionalize.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/fail.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "troupe/rendezvous.hpp"

namespace troupe {
namespace {

class Cutter {
 public:
  Cutter(const Request& request, std::string target)
      : request_(&request), target_(std::move(target)), graph_(prune(request.function->graph)) {}

  Cut run(const Dispatcher& dispatcher) {
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      at(describe(graph_.nodes[i]), [&] { place(i); });
    }
    for (const auto& [value, destinations] : crossings_) crossing_values_.push_back(value);
    cut_.values = crossing_values_.size();
    if (cut_.values > 0) attempt([&] { prepare_type_inference(); });
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      if (!tasks_[i].empty()) emit(i);
    }
    for (int i = 0; i < std::ssize(graph_.results); ++i) emit_result(i);
    if (sides_.empty()) sides_[target_];
    for (auto& [task, side] : sides_) {
      cut_.pieces.push_back(
          {task,
           std::make_shared<const Definition>(request_->function->name, std::move(side.graph),
                                              std::vector<SlotPtr>(), dispatcher.cache()),
           std::move(side.inputs), std::move(side.outputs)});
    }
    return std::move(cut_);
  }

 private:
  struct Side {
    Graph graph;
    std::vector<int> inputs;
    std::vector<int> outputs;
    /// From positions in the whole graph to those in the piece.
    std::map<int, int> nodes;
    std::map<Value, Value> received;
  };

  const Slot* variable_at(Value value) const {
    const GraphNode& node = graph_.nodes[value.node];
    if (node.op != parameter_op) return nullptr;
    const Slot& input = *request_->inputs[parameter_index(node)];
    return input.is_variable() ? &input : nullptr;
  }

  /// Follows a variable's handle through identities and loops, back to its parameter.
  Value origin(Value value) const {
    const GraphNode& node = graph_.nodes[value.node];
    const bool passes_on = node.op.starts_with("Identity") || node.op.ends_with("While");
    if (!passes_on || value.output >= std::ssize(node.inputs)) return value;
    const Value input = node.inputs[value.output];
    return variable_at(input) != nullptr ? input : value;
  }

  /// Parameters and constants get no task, and go wherever they are read.
  void place(int index) {
    GraphNode& node = graph_.nodes[index];
    std::string& task = tasks_.emplace_back();
    if (node.op == "Const" || node.op == parameter_op) return;
    for (Value& input : node.inputs) {
      const Slot* variable = variable_at(input = origin(input));
      if (variable == nullptr) continue;
      if (!task.empty() && task != variable->task()) {
        fail(Code::unimplemented, "it uses variables of both {} and {}", task, variable->task());
      }
      task = variable->task();
    }
    if (task.empty()) task = task_of(node.device);
    if (task.empty()) task = target_;
    for (const Value input : node.inputs) {
      const std::string& source = tasks_[input.node];
      if (!source.empty() && source != task) crossings_[input].insert(task);
    }
  }

  void prepare_type_inference() {
    Graph probe = graph_;
    probe.results = crossing_values_;
    std::map<int, GraphNode> handles;
    for (int i = 0; i < std::ssize(request_->inputs); ++i) {
      if (request_->inputs[i]->is_variable()) {
        handles[i] = variable_handle(Instance::variable_name(i));
      } else {
        cut_.typed_inputs.push_back(i);
      }
    }
    FunctionalGraph pure = functionalize(bind_variables(probe, handles));
    if (!pure.variables.returned.empty()) return;
    for (const std::string& name : pure.variables.reads) {
      cut_.typed_inputs.push_back(Instance::variable_input(name));
    }
    std::vector<Value>& results = pure.graph.results;
    results.erase(results.begin(), results.begin() + std::ssize(pure.variables.writes));
    cut_.types = std::make_unique<ResultTypes>(prune(std::move(pure.graph)));
  }

  Attributes transfer(Value value, const std::string& destination) const {
    return joint_transfer(tasks_[value.node], destination,
                          fmt::format("edge_{}_{}", value.node, value.output));
  }

  void emit(int index) {
    const std::string& task = tasks_[index];
    Side& side = sides_[task];
    GraphNode node = graph_.nodes[index];
    node.device = without_task(node.device);
    for (Value& input : node.inputs) input = obtain(task, input);
    const int position = side.nodes[index] = side.graph.add(std::move(node)).node;
    const auto end = crossings_.lower_bound({index + 1, 0});
    for (auto entry = crossings_.lower_bound({index, 0}); entry != end; ++entry) {
      for (const std::string& destination : entry->second) {
        cut_.crossings.emplace(task, destination);
        side.graph.add({graph_.nodes[index].name,
                        "_Send",
                        {{position, entry->first.output}},
                        transfer(entry->first, destination)});
      }
    }
  }

  void emit_result(int position) {
    const Value result = origin(graph_.results[position]);
    const Slot* variable = variable_at(result);
    std::string task = variable != nullptr ? variable->task() : tasks_[result.node];
    if (task.empty()) task = target_;
    const Value value = obtain(task, result);
    sides_[task].graph.results.push_back(value);
    sides_[task].outputs.push_back(position);
  }

  /// `value` as the piece on `task` knows it, copying or receiving it on first use.
  Value obtain(const std::string& task, Value value) {
    Side& side = sides_[task];
    const GraphNode& source = graph_.nodes[value.node];
    if (tasks_[value.node].empty() && !side.nodes.contains(value.node)) {
      side.nodes[value.node] = copy_source(source, side).node;
    }
    if (side.nodes.contains(value.node)) return {side.nodes[value.node], value.output};
    const auto [entry, is_new] = side.received.try_emplace(value);
    if (!is_new) return entry->second;
    const auto position =
        std::ssize(request_->inputs) +
        (std::ranges::lower_bound(crossing_values_, value) - crossing_values_.begin());
    side.inputs.push_back(static_cast<int>(position));
    const Value hint = side.graph.add_parameter("type");
    return entry->second = side.graph.add({source.name, "_Recv", {hint}, transfer(value, task)});
  }

  static Value copy_source(GraphNode source, Side& side) {
    if (source.op == parameter_op) {
      side.inputs.push_back(parameter_index(source));
      return side.graph.add_parameter(source.name);
    }
    source.device = without_task(source.device);
    return side.graph.add(std::move(source));
  }

  const Request* request_;
  std::string target_;
  Graph graph_;
  /// By node.
  std::vector<std::string> tasks_;
  /// The values that cross, with their destinations.
  std::map<Value, std::set<std::string>> crossings_;
  /// Its keys, in the order of their type hints.
  std::vector<Value> crossing_values_;
  std::map<std::string, Side> sides_;
  Cut cut_;
};

}  // namespace

std::shared_ptr<const Cut> Cut::of(const Request& request, const std::string& target,
                                   const Dispatcher& dispatcher) {
  Fingerprinter print;
  print.add_text(target);
  for (const SlotPtr& input : request.inputs)
    print.add_text(input->is_variable() ? input->task() : "");
  return request.function->cuts.find_or_make(print.finish(), [&] {
    return at(fmt::format("function '{}'", request.name()),
              [&] { return std::make_shared<const Cut>(Cutter(request, target).run(dispatcher)); });
  });
}

std::vector<Tensor> Cut::type_hints(const Request& request, Device& host) const {
  ResultTypes::Answer found(values);
  std::vector<Operand> operands;
  for (const int input : typed_inputs) operands.push_back({request.inputs[input]->type()});
  // Without types the pieces still run, and one with a fault reports that itself.
  if (types) attempt([&] { found = types->infer(operands, host); });
  std::vector<Tensor> hints(values);
  std::ranges::transform(found, hints.begin(), type_hint);
  return hints;
}

Attributes joint_transfer(const std::string& source, const std::string& destination,
                          std::string name) {
  const DeviceName cpu{.type = "CPU", .index = 0};
  Attributes attributes =
      RendezvousKey{full_name_on(source, cpu), 0, full_name_on(destination, cpu), std::move(name)}
          .attributes();
  attributes.set("is_joint", true);
  return attributes;
}

}  // namespace troupe

#include <algorithm>
#include <map>
#include <set>

#include "devices/ops/elementwise.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/passes.hpp"
#include "devices/plan/rewriter.hpp"

namespace troupe {
namespace {

// A chain stays open, and unwritten, until a node outside it reads it. Open chains read only nodes
// that are already written, so joining them can never close a cycle.
class ElementwiseFuser {
 public:
  explicit ElementwiseFuser(const Graph& graph)
      : graph_(&graph),
        readers_(count_readers(graph)),
        chain_of_(graph.nodes.size(), none),
        rewriter_(graph) {}

  Graph run() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) visit(i);
    while (!open_.empty()) close(open_.begin()->first);
    return rewriter_.finish();
  }

 private:
  /// Nodes in the graph's order. A chain is known by its last one.
  using Chain = std::set<int>;
  static constexpr int none = -1;

  const GraphNode& node(int index) const { return graph_->nodes[index]; }

  bool is_fusible(int index) const {
    if (definition_of(node(index).op).family != Family::elementwise || !node(index).types ||
        node(index).types->front().dtype != DType::float32) {
      return false;
    }
    // A fused node broadcasts each input under its own shape.
    const Operation operation(node(index), *graph_);
    for (int i = 0; i < operation.input_count(); ++i) {
      if (operand_shape(operation, i) != operation.shape(i)) return false;
    }
    return true;
  }

  void visit(int index) {
    const bool fusible = is_fusible(index);
    Chain chain{index};
    for (const Value input : node(index).inputs) {
      const int feeding = chain_of_[input.node];
      if (feeding == none || chain.contains(input.node)) continue;
      Chain joined = chain;
      joined.insert(open_[feeding].begin(), open_[feeding].end());
      if (fusible && node(index).types == node(feeding).types &&
          assemble(joined).program.within_bounds()) {
        chain = std::move(joined);
        open_.erase(feeding);
      } else {
        close(feeding);
      }
    }
    if (!fusible) return rewriter_.emit(index, rewriter_.translated(index));
    for (const int member : chain) chain_of_[member] = index;
    open_[index] = std::move(chain);
  }

  struct Assembly {
    ElementwiseProgram program;
    std::vector<Value> inputs;
    /// The members that something outside the chain reads.
    std::vector<int> outputs;
  };

  Assembly assemble(const Chain& chain) const {
    Assembly assembly;
    std::map<Value, int> registers;
    std::map<int, int> inside_readers;
    for (const int member : chain) {
      for (const Value input : node(member).inputs) {
        if (chain.contains(input.node)) {
          ++inside_readers[input.node];
        } else if (registers.try_emplace(input, registers.size()).second) {
          assembly.inputs.push_back(input);
        }
      }
    }
    ElementwiseProgram& program = assembly.program;
    program.inputs = static_cast<int>(assembly.inputs.size());
    for (const int member : chain) {
      std::vector<int> renamed;
      for (const Value input : node(member).inputs) renamed.push_back(registers[input]);
      for (auto step : ElementwiseProgram::of(Operation(node(member), *graph_)).steps) {
        step.a = renamed[step.a];
        step.b = renamed[step.b];
        renamed.push_back(program.inputs + static_cast<int>(program.steps.size()));
        program.steps.push_back(step);
      }
      registers[{member, 0}] = renamed.back();
      if (inside_readers[member] < readers_[member]) {
        program.results.push_back(renamed.back());
        assembly.outputs.push_back(member);
      }
    }
    return assembly;
  }

  void close(int last) {
    const Chain chain = std::move(open_.extract(last).mapped());
    for (const int member : chain) chain_of_[member] = none;
    if (chain.size() == 1) return rewriter_.emit(last, rewriter_.translated(last));
    auto [program, inputs, outputs] = assemble(chain);
    for (Value& input : inputs) input = rewriter_.translate(input);
    const Value fused = rewriter_.target().add({node(last).name, std::string(fused_elementwise_op),
                                                inputs, program.to_attributes(),
                                                Types(outputs.size(), node(last).types->front())});
    for (int i = 0; i < std::ssize(outputs); ++i) rewriter_.replace(outputs[i], {{fused.node, i}});
  }

  const Graph* graph_;
  std::vector<int> readers_;
  std::vector<int> chain_of_;
  std::map<int, Chain> open_;
  Rewriter rewriter_;
};

}  // namespace

Graph fuse_elementwise(const Graph& graph) {
  return ElementwiseFuser(graph).run();
}

}  // namespace troupe

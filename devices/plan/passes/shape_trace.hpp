#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "devices/plan/passes/specialise_node.hpp"
#include "messages/fingerprint.hpp"

namespace troupe {

/// How the types and the shape constants of a specialised graph follow from its parameters' shapes.
/// Replaying it for other shapes gives theirs, or shows that they need a graph of their own.
///
/// Values that were equal when it was recorded have one symbol, and a replay insists that they
/// are equal again, and that the same sizes are 0 and 1. So what passes conclude from comparing
/// types still holds, and the layers that a model repeats are replayed only once.
class ShapeTrace {
 public:
  struct Binding {
    TensorType type;
    /// Without a dtype, unless the symbol stands for a value.
    Tensor value;
  };
  /// What a pass has worked out from sizes, and its symbol.
  struct Derived {
    Tensor value;
    int symbol = no_symbol;
  };
  using Rule = std::function<Tensor(const Operation&)>;

  /// Returns its symbol. If it has a value, that counts as a shape constant.
  int add_parameter(int index, const Operand& parameter);
  /// Records the verdict on a node of `graph`. Returns the symbols of its types or values, or none
  /// if they are the same for all shapes.
  std::vector<int> add(const GraphNode& node, const Graph& graph, const Verdict& verdict);
  /// The symbol for the type of what `symbol` stands for.
  int type_symbol(int symbol);
  /// Makes replays insist that `symbol` is as it was recorded.
  void pin(int symbol);

  /// Applies `rule`, and has replays of `trace`, which may be null, apply it again. Rules that have
  /// one `name` must agree on equal operations.
  static Derived derive(ShapeTrace* trace, const Operation& op, std::string_view name, Rule rule);
  /// The same for a decision, which replays insist on.
  static bool guard(ShapeTrace* trace, const Operation& op, std::string_view name,
                    std::function<bool(const Operation&)> predicate);
  /// Ends the recording. Of the large shape constants, replays compute only the `wanted` ones.
  void finish(std::span<const int> wanted);

  /// Binds the symbols for `parameters`, and returns false if the graph does not fit those. Throws
  /// what a shape rule throws. After a failure, the bindings mean nothing until a replay succeeds.
  bool replay(std::span<const Operand> parameters, Device& host);
  const Binding& binding(int symbol) const { return bindings_[symbol]; }
  /// Whether a replay has bound it anew since `forget_changes`.
  bool has_changed(int symbol) const { return symbol != no_symbol && has_changed_[symbol]; }
  void forget_changes();

  std::size_t bytes() const;

 private:
  enum class Constraint : std::uint8_t { none, pinned, constant };

  struct Step {
    enum class Kind : std::uint8_t {
      parameter,
      type_of,
      node,
      /// A node of whose values only the types are wanted.
      node_types,
      rule,
    };

    Kind kind;
    /// Of a parameter, of the input that a node forwards, or of the first of a rule's `inputs` that
    /// is the type of its node's output.
    int index = 0;
    Verdict::Kind verdict{};
    std::vector<int> inputs;
    std::vector<int> outputs;
    /// Apart, so that a replay walks little memory where nothing has changed.
    std::unique_ptr<const GraphNode> node;
    std::unique_ptr<const Rule> rule;
  };

  static Fingerprint key_of(const Step& step, const GraphNode& node,
                            std::string_view rule_name = {});
  int symbol_of(Binding binding, Constraint constraint, const Fingerprint& origin = {});
  int symbol_of(const Operand& operand, bool keeps_weights);
  void add_once(Step step, const GraphNode& node, std::string_view rule_name = {});

  bool run(const Step& step, std::span<const Operand> parameters, Device& host);
  Operation operation_of(const Step& step) const;
  bool bind(int symbol, const TensorType& type, const Tensor* value);

  std::vector<Step> steps_;
  // By symbol.
  std::vector<Binding> bindings_;
  std::vector<Constraint> constraints_;
  std::vector<bool> has_changed_;
  /// By the replay that is running.
  std::vector<bool> is_bound_;

  std::unordered_map<Fingerprint, int, Fingerprint::Hash> symbols_;
  std::unordered_set<Fingerprint, Fingerprint::Hash> known_steps_;
  /// Such values are often equal by chance, as the paddings of dilated convolutions are. They share
  /// a symbol only if they come from the same step.
  std::unordered_set<int> from_remainders_;
};

/// The attribute in which a pass lists the symbols that it has built into a node.
inline constexpr std::string_view pinned_symbols_attribute = "_pins";
/// Adds `symbol` to that list, unless it is `no_symbol`.
void pin_in(GraphNode& node, int symbol);

/// Adds it to `graph` as a shape constant, or as a constant if it has no symbol.
Value add_derived(Graph& graph, std::string name, const ShapeTrace::Derived& derived);

/// Shape constants up to this size are handed to bodies as such, and others as plain arguments.
inline constexpr std::size_t max_shape_argument_bytes = 256;
bool is_shape_argument(const Graph& graph, Value value);

/// As if it had been specialised without a trace.
Graph without_symbols(Graph graph);

}  // namespace troupe

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "devices/plan/passes/specialise_node.hpp"
#include "messages/graph/fingerprint.hpp"

namespace troupe {

/// Records how the types and shape constants of a specialised graph follow from its parameters'
/// shapes. Replaying the trace for other shapes gives the new types and constants, or shows that
/// those shapes need a graph of their own.
///
/// Values that were equal at recording share one symbol. A replay requires that they are equal
/// again, and that the same sizes are 0 and 1. So whatever a pass has concluded from comparing
/// types still holds, and a model's repeated layers are replayed only once.
class ShapeTrace {
 public:
  struct Binding {
    TensorType type;
    /// Has DType::invalid if the symbol stands only for a type.
    Tensor value;
  };
  /// A value that a pass has computed from sizes, and its symbol.
  struct Derived {
    Tensor value;
    int symbol = no_symbol;
  };
  using Rule = std::function<Tensor(const Operation&)>;

  /// Returns the parameter's symbol. A parameter with a known value counts as a shape constant.
  int add_parameter(int index, const Operand& parameter);
  /// Records how a node of `graph` was specialised. Returns the symbols of its output types or
  /// values, or none if they are the same for all shapes.
  std::vector<int> add(const GraphNode& node, const Graph& graph,
                       const NodeSpecialisation& outcome);
  /// The symbol for the type of what `symbol` stands for.
  int type_symbol(int symbol);
  /// Makes replays fail unless `symbol` has its recorded value.
  void pin(int symbol);

  /// Applies `rule` now, and again in each replay of `trace`, which may be null. Rules with the
  /// same `name` must give the same result for equal operations.
  static Derived derive(ShapeTrace* trace, const Operation& op, std::string_view name, Rule rule);
  /// Evaluates `predicate` now, and makes replays fail unless it gives the same answer.
  static bool guard(ShapeTrace* trace, const Operation& op, std::string_view name,
                    std::function<bool(const Operation&)> predicate);
  /// Ends the recording. Replays compute a large shape constant only if it is among
  /// `wanted`.
  void finish(std::span<const int> wanted);

  /// Binds the symbols for `parameters`, and returns false if the graph does not fit those. Throws
  /// what a shape rule throws. After a failure, the bindings mean nothing until a replay succeeds.
  bool replay(std::span<const Operand> parameters, Device& host);
  const Binding& binding(int symbol) const { return bindings_[symbol]; }
  /// Whether a replay has changed the symbol's binding since `forget_changes`.
  bool has_changed(int symbol) const { return symbol != no_symbol && has_changed_[symbol]; }
  void forget_changes();

  std::size_t bytes() const;

 private:
  enum class Constraint : std::uint8_t { none, pinned, constant };

  struct Record {
    enum class Kind : std::uint8_t {
      parameter,
      type_of,
      node,
      /// A folded node whose output types are needed, but not its values.
      node_types,
      rule,
    };

    Kind kind;
    /// A parameter's index, or the index of the input that a node forwards. For a rule, the number
    /// of `inputs` that are operands; the rest are its node's output types.
    int index = 0;
    NodeSpecialisation::Kind outcome{};
    std::vector<int> inputs;
    std::vector<int> outputs;
    /// These are on the heap, so that a replay touches little memory where nothing has changed.
    std::unique_ptr<const GraphNode> node;
    std::unique_ptr<const Rule> rule;
  };

  static Fingerprint key_of(const Record& record, const GraphNode& node,
                            std::string_view rule_name = {});
  int symbol_of(Binding binding, Constraint constraint, const Fingerprint& origin = {});
  int symbol_of(const Operand& operand, bool keeps_weights);
  void add_once(Record record, const GraphNode& node, std::string_view rule_name = {});

  bool run(const Record& record, std::span<const Operand> parameters, Device& host);
  Operation operation_of(const Record& record) const;
  bool bind(int symbol, const TensorType& type, const Tensor* value);

  std::vector<Record> records_;
  // These vectors are indexed by symbol.
  std::vector<Binding> bindings_;
  std::vector<Constraint> constraints_;
  std::vector<bool> has_changed_;
  /// Whether the current replay has bound the symbol.
  std::vector<bool> is_bound_;

  std::unordered_map<Fingerprint, int, Fingerprint::Hash> symbols_;
  std::unordered_set<Fingerprint, Fingerprint::Hash> known_records_;
  /// Symbols that derive from a modulo op. Such values are often equal by chance, as the paddings
  /// of dilated convolutions are, so they share a symbol only if they come from the same record.
  std::unordered_set<int> modulo_symbols_;
};

/// The attribute that lists the symbols whose values a pass has built into a node.
inline constexpr std::string_view pinned_symbols_attribute = "_pins";
/// Adds `symbol` to the node's pinned symbols, unless it is `no_symbol`.
void add_pinned_symbol(GraphNode& node, int symbol);

/// Adds `derived` to `graph` as a shape constant, or as a plain constant if it has no symbol.
Value add_derived(Graph& graph, std::string name, const ShapeTrace::Derived& derived);

/// Bodies are specialised to shape constants up to this size. Larger ones are plain arguments.
inline constexpr std::size_t max_shape_argument_bytes = 256;
bool is_shape_argument(const Graph& graph, Value value);

/// Returns the graph as if it had been specialised without a trace.
Graph without_symbols(Graph graph);

}  // namespace troupe

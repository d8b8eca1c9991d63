#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "devices/plan/verdict.hpp"
#include "messages/fingerprint.hpp"

namespace troupe {

/// How the types and the shape constants of a specialised graph follow from its parameters' shapes.
/// Replaying it for other shapes gives theirs, or shows that they need a graph of their own.
///
/// All values that were equal when it was recorded have one symbol, and a replay insists that they
/// are equal again, and that the same sizes are 0 and 1. So what passes conclude from comparing
/// types still holds, and the layers that a model repeats are replayed only once.
class ShapeTrace {
 public:
  struct Binding {
    TensorType type;
    /// Without a dtype, unless the symbol stands for a value.
    Tensor value;
  };
  /// By symbol. A replay keeps the pointers of those that have not changed.
  using Bindings = std::vector<std::shared_ptr<const Binding>>;

  /// Returns its symbol. If it has a value, that counts as a shape constant.
  int add_parameter(int index, const Operand& parameter);
  /// Records the verdict on a node of `graph`. Returns the symbols of its types or values, or none
  /// if they are the same for all shapes.
  std::vector<int> add(const GraphNode& node, const Graph& graph, const Verdict& verdict);
  /// The symbol for the type of what `symbol` stands for.
  int type_symbol(int symbol);
  /// Makes replays insist that `symbol` is as it was recorded.
  void pin(int symbol);

  const Bindings& recorded() const { return recorded_; }
  /// Absent if the graph does not fit `parameters`. Throws what a shape rule throws. `previous` is
  /// what an earlier replay gave, or else `recorded()`.
  std::optional<Bindings> replay(std::span<const Operand> parameters, const Bindings& previous,
                                 Device& host) const;

  std::size_t bytes() const;

 private:
  class Replay;

  enum class Freedom : std::uint8_t { open, pinned, fixed };

  struct Step {
    enum class Kind : std::uint8_t { parameter, type_of, node };

    Kind kind;
    /// Of a parameter, or of the input that a node forwards.
    int index = 0;
    Verdict::Kind verdict{};
    std::vector<int> inputs;
    std::vector<int> outputs;
    GraphNode node;
  };

  int symbol_of(Binding binding, Freedom freedom);

  std::vector<Step> steps_;
  Bindings recorded_;
  std::vector<Freedom> freedoms_;
  std::unordered_map<Fingerprint, int, Fingerprint::Hash> symbols_;
  std::unordered_set<Fingerprint, Fingerprint::Hash> known_steps_;
};

/// The attribute in which a pass lists the symbols that it has built into a node.
inline constexpr std::string_view pinned_symbols_attribute = "_pins";
/// Adds `symbol` to that list, unless it is `no_symbol`.
void pin_in(GraphNode& node, int symbol);

/// Shape constants up to this size are handed to bodies as such, and others as plain arguments.
inline constexpr std::size_t max_shape_argument_bytes = 256;
bool is_shape_argument(const Graph& graph, Value value);

}  // namespace troupe

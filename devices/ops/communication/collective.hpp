#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "devices/ops/math/formula.hpp"
#include "messages/graph/graph.hpp"

namespace troupe {

struct PreparedCollective;

/// One member's request for a collective operation.
struct Collective {
  enum class Kind : std::uint8_t {
    all_reduce,
    broadcast,
    all_gather,
    reduce_scatter,
    all_to_all,
    barrier,
    send,
    receive,
  };
  static constexpr int max_group_size = 4096;

  Kind kind = Kind::all_reduce;
  /// This member's input. It is empty for a member that only receives.
  Tensor value;
  /// The type of `value`, or of the tensor that a broadcast delivers.
  TensorType type;
  /// One of add, multiply, maximum and minimum.
  Formula merge = Formula::add;
  /// Whether the result is divided by the group's size.
  bool averaged = false;
  /// The other end of a send or a receive, or the root of a broadcast. Without it, a broadcast's
  /// root is the member with a value.
  std::optional<int> peer;
  /// For an all-to-all, the slice that belongs to each rank. If it is empty, rank i has slice i.
  std::vector<int> slices;

  /// Without a key, collectives are matched in the order of their calls. A send uses it as its tag.
  std::optional<int> instance_key;
  int group_key = 0;
  /// If it is absent, the group may have any size.
  std::optional<int> group_size;
  /// The member's device, such as "/device:CPU:0".
  std::string device;
  /// A positive value gives the collective a deadline of its own.
  float timeout_seconds = 0;
  /// Whether `value` is in an accelerator's memory, and the result is wanted there.
  bool is_on_accelerator = false;
  /// It is set if the accelerator's interconnect, such as NCCL, can run the collective.
  std::shared_ptr<PreparedCollective> prepared;

  /// Makes the request of a node, whose inputs must be in host memory.
  static Collective of(const GraphNode& node, std::span<const Tensor> inputs);

  bool is_point_to_point() const { return kind == Kind::send || kind == Kind::receive; }
  /// Throws unless a group of `size` can run the collective, which must not be point-to-point.
  TensorType result_type(int size) const;
};

/// Everything that members must agree on, as in "all-reduce (Add, Div) of float32[10]".
std::string describe(const Collective& request);

bool is_collective(std::string_view op);
/// Removes the node's ordering tokens, because the nodes of a Graph already run in order.
void drop_ordering_tokens(GraphNode& node);
/// Throws if `result` shows that the members of the op have given ranks that do not fit together.
void check_collective_result(std::string_view op, const Tensor& result);

/// An instance key, as far as a graph shows it: a value, if it is not constant, plus an offset.
struct SymbolicKey {
  Value base;
  std::int64_t offset = 0;
};
/// Returns nothing for an op that has no instance key.
std::optional<SymbolicKey> instance_key_of(const GraphNode& node, const Graph& graph);
/// Whether the op may start before collectives with other keys that stand ahead of it.
bool may_start_early(const GraphNode& node);

}  // namespace troupe

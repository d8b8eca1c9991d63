#include "runtime/training/random_ops.hpp"

#include <algorithm>
#include <array>

#include "devices/ops/random/candidates.hpp"
#include "devices/ops/random/philox.hpp"
#include "devices/ops/random/random.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"
#include "runtime/training/share_inputs.hpp"

namespace troupe {
namespace {

/// How an op uses its Philox blocks.
enum class DrawKind : std::uint8_t {
  plain,
  /// It has tensors of parameters, and gives each sample its own blocks.
  parameterized,
  /// It samples classes for the whole batch, so all members draw the same ones.
  candidates,
};

/// One distribution's op for each RandomOrigin, if it has one.
struct Distribution {
  std::string_view from_stream;
  std::string_view from_seed;
  std::string_view from_key;
  DrawKind kind = DrawKind::plain;
};

constexpr std::array distributions{
    Distribution{"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"},
    Distribution{"RandomUniformInt", "StatelessRandomUniformInt", "StatelessRandomUniformIntV2"},
    Distribution{"", "StatelessRandomUniformFullInt", "StatelessRandomUniformFullIntV2"},
    Distribution{"RandomStandardNormal", "StatelessRandomNormal", "StatelessRandomNormalV2"},
    Distribution{"TruncatedNormal", "StatelessTruncatedNormal", "StatelessTruncatedNormalV2"},
    Distribution{"Multinomial", "StatelessMultinomial", keyed_multinomial_op},
    Distribution{"RandomShuffle", "", "StatelessShuffle"},
    Distribution{"RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3",
                 DrawKind::parameterized},
    Distribution{"RandomPoissonV2", "StatelessRandomPoisson", "_KeyedPoisson",
                 DrawKind::parameterized},
    Distribution{"", "StatelessRandomBinomial", "_KeyedBinomial", DrawKind::parameterized},
    Distribution{"UniformCandidateSampler", "", "_KeyedUniformCandidateSampler",
                 DrawKind::candidates},
    Distribution{"LogUniformCandidateSampler", "", "_KeyedLogUniformCandidateSampler",
                 DrawKind::candidates},
    Distribution{"FixedUnigramCandidateSampler", "", "_KeyedFixedUnigramCandidateSampler",
                 DrawKind::candidates},
};

const Distribution* distribution_of(std::string_view op) {
  const auto* found = std::ranges::find_if(distributions, [&](const Distribution& each) {
    return op == each.from_stream || op == each.from_seed || op == each.from_key;
  });
  return found != distributions.end() ? found : nullptr;
}

/// Whether the op draws more numbers for more rows.
bool draws_by_rows(const GraphNode& node, const Dependences& dependences) {
  const DrawKind kind = distribution_of(node.op)->kind;
  const auto follows_rows = [&](int input) {
    return dependences.of(node.inputs.at(input)).on_rows;
  };
  const bool appends_parameters =
      kind == DrawKind::parameterized && RandomInputs::of(node.op).origin == RandomOrigin::stream;
  return kind != DrawKind::candidates &&
         (follows_rows(0) || (appends_parameters && follows_rows(1)));
}

}  // namespace

/// Builds the ops that replace one random op. Keys and counters are int64 in between, for AddV2.
class RandomOpRewriter::OpBuilder {
 public:
  /// The inputs of `node` are in `graph`.
  OpBuilder(GraphNode node, Graph& graph, bool follows_rows)
      : node_(std::move(node)),
        op_(distribution_of(node_.op)->from_key),
        kind_(distribution_of(node_.op)->kind),
        inputs_(RandomInputs::of(node_.op)),
        follows_rows_(follows_rows),
        emit_(graph, node_.name) {}

  void start_in_stream(const std::string& variable, std::array<std::int64_t, 2> seeds) {
    if (kind_ == DrawKind::parameterized) {
      // The stateful op is given the shape for one parameter, and the keyed op the whole shape.
      node_.inputs[0] = emit_("ConcatV2", {emit_.cast(node_.inputs[0], DType::int64),
                                           shape_of(node_.inputs.at(1)), emit_.number(0)});
    }
    const Value handle = emit_.variable(variable);
    key_ = emit_.constant(Tensor{seeds[0]});
    counter_ = emit_("Pack", {emit_("ReadVariableOp", {handle}), emit_.number(seeds[1])});
    emit_("AssignAddVariableOp", {handle, blocks_reserved()});
  }

  void start_at_inputs() {
    Value key = node_.inputs.at(inputs_.first);
    if (inputs_.origin == RandomOrigin::seed) key = emit_("StatelessRandomGetKeyCounter", {key});
    const Value counter = inputs_.origin == RandomOrigin::seed ? Value{key.node, 1}
                                                               : node_.inputs.at(inputs_.first + 1);
    key_ = bits_as(key, DType::int64);
    counter_ = slice(bits_as(counter, DType::int64), emit_.number(0), emit_.number(2));
  }

  /// Gives each member but the first numbers of its own.
  void separate_members() {
    // An odd number with well-mixed bits: 2^64 divided by the golden ratio.
    const auto stride = static_cast<std::int64_t>(0x9e3779b97f4a7c15);
    key_ = emit_("AddV2", {key_, times(emit_.share().first, emit_.number(stride))});
  }

  std::vector<Value> finish() {
    if (kind_ == DrawKind::candidates) {
      const int sampler = draw(node_.inputs[0]).node;
      return {{sampler, 0}, {sampler, 1}, {sampler, 2}};
    }
    if (!follows_rows_ || is_shuffle()) return {draw(node_.inputs[0])};
    if (kind_ == DrawKind::parameterized) {
      skip_earlier(elements(), 1, emit_.number(Philox::blocks_per_number));
      return {draw(node_.inputs[0])};
    }
    return {op_ == keyed_multinomial_op ? draw_later_rows() : draw_later_elements()};
  }

 private:
  bool is_shuffle() const { return op_ == "StatelessShuffle"; }

  /// The Philox blocks that the stateful kernel would reserve for the whole batch.
  Value blocks_reserved() const {
    const auto whole = [&](Value count) {
      return follows_rows_ ? emit_.for_whole_batch(count) : count;
    };
    const auto quarter = [&](Value count, int extra) {
      return over(emit_("AddV2", {count, emit_.number(extra)}), emit_.number(4));
    };
    if (kind_ == DrawKind::candidates) {
      return times(emit_.number(node_.attributes.get<std::int64_t>("num_sampled")),
                   emit_.number(blocks_per_candidate));
    }
    if (is_shuffle()) return quarter(whole(rows()), 2);
    const Value per_number = emit_.number(Philox::blocks_per_number);
    if (op_ != keyed_multinomial_op) return times(whole(elements()), per_number);
    return times(times(whole(rows()), quarter(samples(), 3)), times(per_number, emit_.number(8)));
  }

  /// Kernels draw numbers in groups, so this starts with the group of the member's first number.
  Value draw_later_elements() {
    const DType dtype = node_.attributes.get(
        "Tout",
        node_.attributes.get("dtype", op_.ends_with("FullIntV2") ? DType::uint64 : DType::float32));
    const std::int64_t group = size_of(dtype) == sizeof(std::uint64_t) ? 2 : 4;
    const bool is_truncated = op_ == "StatelessTruncatedNormalV2";
    const Value count = elements();
    const Value extra = skip_earlier(count, group, emit_.number(is_truncated ? 64 * group : 1));
    const Value drawn = draw(emit_("Pack", {emit_("AddV2", {count, extra})}));
    return emit_("Reshape", {slice(drawn, extra, count), node_.inputs[0]});
  }

  /// A block holds two samples, so two rows take as many blocks as one has samples.
  Value draw_later_rows() {
    const Value zero = emit_.number(0);
    const Value all = emit_.number(-1);
    const Value extra = skip_earlier(rows(), 2, samples());
    const Value margins =
        emit_("Pack", {emit_("Pack", {extra, zero}), emit_("Pack", {zero, zero})});
    const Value drawn = draw(emit_("Pad", {node_.inputs[0], margins}));
    return emit_("Slice", {drawn, emit_("Pack", {extra, zero}), emit_("Pack", {all, all})});
  }

  /// Moves the counter past the whole groups that earlier members draw, if this one draws `count`.
  /// Returns how many of the next group are theirs too.
  Value skip_earlier(Value count, std::int64_t group, Value blocks_per_group) {
    const Value earlier = over(times(count, emit_.share().first), emit_.rows_fed());
    const Value blocks = times(over(earlier, emit_.number(group)), blocks_per_group);
    counter_ = emit_("AddV2", {counter_, emit_("Pack", {blocks, emit_.number(0)})});
    return emit_("FloorMod", {earlier, emit_.number(group)});
  }

  Value draw(Value first_input) const {
    std::vector<Value> inputs(node_.inputs.begin(), node_.inputs.begin() + inputs_.first);
    inputs[0] = first_input;
    const Value algorithm =
        inputs_.origin == RandomOrigin::key
            ? node_.inputs.at(inputs_.first + 2)
            : emit_.constant(Tensor::scalar(static_cast<std::int32_t>(RandomAlgorithm::philox)));
    inputs.insert(inputs.end(),
                  {bits_as(key_, DType::uint64), bits_as(counter_, DType::uint64), algorithm});
    inputs.insert(inputs.end(), node_.inputs.begin() + inputs_.end, node_.inputs.end());
    Attributes attributes = kind_ == DrawKind::candidates ? node_.attributes : Attributes();
    for (const char* name : {"dtype", "output_dtype"}) {
      if (node_.attributes.has(name)) attributes.set(name, node_.attributes.get<DType>(name));
    }
    return emit_(std::string(op_), std::move(inputs), std::move(attributes));
  }

  Value elements() const { return product(emit_.cast(node_.inputs[0], DType::int64)); }
  Value samples() const { return emit_.cast(node_.inputs.at(1), DType::int64); }
  /// The rows of the first input. A scalar has one.
  Value rows() const {
    const Value shape = shape_of(node_.inputs[0]);
    const Value longer =
        emit_("ConcatV2", {shape, emit_.constant(Tensor{std::int64_t{1}}), emit_.number(0)});
    return product(slice(longer, emit_.number(0), emit_.number(1)));
  }

  Value shape_of(Value value) const {
    return emit_("Shape", {value}, {{"out_type", DType::int64}});
  }
  Value times(Value a, Value b) const { return emit_("Mul", {a, b}); }
  Value over(Value a, Value b) const { return emit_("FloorDiv", {a, b}); }
  Value product(Value list) const { return emit_("Prod", {list, emit_.number(0)}); }
  Value slice(Value list, Value first, Value count) const {
    return emit_("Slice", {list, emit_("Pack", {first}), emit_("Pack", {count})});
  }
  Value bits_as(Value value, DType dtype) const {
    return emit_("Bitcast", {value}, {{"type", dtype}});
  }

  GraphNode node_;
  std::string_view op_;
  DrawKind kind_;
  RandomInputs inputs_;
  bool follows_rows_;
  Emitter emit_;
  Value key_;
  Value counter_;
};

Graph RandomOpRewriter::rewrite(const Graph& graph, const Dependences& dependences) {
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const auto follows_rows = [&](int input) {
      return dependences.of(graph.nodes[i].inputs.at(input)).on_rows;
    };
    GraphNode node = rewriter.translated(i);
    if (node.op == "RngReadAndSkip" && follows_rows(2)) {
      const Emitter emit(rewriter.target(), node.name);
      const Value whole = emit.for_whole_batch(emit.cast(node.inputs[2], DType::int64));
      node.inputs[2] = emit.cast(whole, DType::uint64);
    }
    if (distribution_of(node.op) == nullptr) {
      rewriter.emit(i, std::move(node));
      continue;
    }
    const RandomInputs inputs = RandomInputs::of(node.op);
    const bool is_stateful = inputs.origin == RandomOrigin::stream;
    // In such a loop, no offset gives a row the numbers that one process would draw. But no two
    // rows may get the same numbers.
    const bool repeats_by_row =
        dependences.is_in_loop_over_rows() && (is_stateful || !follows_rows(inputs.first));
    const bool is_by_rows = draws_by_rows(graph.nodes[i], dependences);
    if (!is_stateful && !repeats_by_row && !is_by_rows) {
      rewriter.emit(i, std::move(node));
      continue;
    }
    std::array seeds{node.attributes.get<std::int64_t>("seed", 0),
                     node.attributes.get<std::int64_t>("seed2", 0)};
    OpBuilder draw(std::move(node), rewriter.target(), is_by_rows);
    if (is_stateful) {
      const std::string stream = stream_variable(streams_++);
      if (seeds[0] == 0 && seeds[1] == 0) {
        seeds = {static_cast<std::int64_t>(seed_), -static_cast<std::int64_t>(streams_)};
      }
      draw.start_in_stream(stream, seeds);
    } else {
      draw.start_at_inputs();
    }
    if (repeats_by_row) draw.separate_members();
    rewriter.replace(i, draw.finish());
  }
  return rewriter.finish();
}

}  // namespace troupe

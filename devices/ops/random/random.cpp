#include "devices/ops/random/random.hpp"

#include "devices/ops/schema/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

void check_origin(const Operation& op) {
  const auto [origin, first, end] = RandomInputs::of(op.op());
  if (origin == RandomOrigin::seed) {
    op.require_index_dtype(first);
    op.require_type(first, {op.dtype(first), {2}});
  } else if (origin == RandomOrigin::key) {
    op.require_type(first, {DType::uint64, {1}});
    const std::int64_t words = std::max<std::int64_t>(op.shape(first + 1).elements(), 2);
    op.require_type(first + 1, {DType::uint64, {words}});
    op.require_type(first + 2, {DType::int32});
  }
}

Types drawn(const Operation& op, DType dtype, bool is_supported) {
  require(is_supported, "{} cannot draw {}", op.op(), dtype);
  check_origin(op);
  op.require_rank(0, 1);
  return {{dtype, op.shape_value(0)}};
}

Types random_reals(const Operation& op) {
  const DType dtype = op.attributes().get("dtype", DType::float32);
  return drawn(op, dtype, is_floating(dtype));
}

Types integers_between(const Operation& op) {
  const int low = RandomInputs::of(op.op()).end;
  op.require_rank(low, 0);
  op.require_type(low + 1, op.input(low));
  return drawn(op, op.dtype(low), op.dtype(low) == DType::int32 || op.dtype(low) == DType::int64);
}

Types any_integers(const Operation& op) {
  const DType dtype = op.attributes().get("dtype", DType::uint64);
  return drawn(op, dtype, is_integer(dtype) && size_of(dtype) >= sizeof(std::int32_t));
}

Types shuffled(const Operation& op) {
  check_origin(op);
  return {op.input(0)};
}

Types multinomial(const Operation& op) {
  check_origin(op);
  op.require_rank(0, 2);
  op.require_type(1, {DType::int32});
  require(is_floating(op.dtype(0)), "the logits cannot be {}", op.dtype(0));
  require(op.shape(0)[1] > 0, "logits of shape {} have no classes", op.shape(0));
  const DType dtype = op.attributes().get("output_dtype", DType::int64);
  require(dtype == DType::int32 || dtype == DType::int64, "the classes cannot be {}", dtype);
  return {{dtype, {op.shape(0)[0], op.integer(1)}}};
}

Types key_and_counter(const Operation& op) {
  check_origin(op);
  Types types{{DType::uint64, {1}}, {DType::uint64, {2}}};
  if (op.op().ends_with("Alg")) types.push_back({DType::int32});
  return types;
}

Tensors algorithm(const Operation& /*op*/) {
  return {Tensor::scalar(static_cast<std::int32_t>(RandomAlgorithm::philox))};
}

/// From a generator's state, an algorithm and a count, to its counter and key and its next state.
Types skip(const Operation& op) {
  op.require_type(0, {DType::int64, {std::max<std::int64_t>(op.shape(0).elements(), 3)}});
  op.require_type(1, {DType::int32});
  op.require_type(2, {DType::uint64});
  return {{DType::int64, {3}}, op.input(0)};
}

OpDefinition stateless(std::string_view name, int inputs, ShapeRule rule,
                       std::string_view attribute = "dtype") {
  return {name, {inputs}, Family::own_kernel, rule, {attribute}};
}

OpDefinition stateful(std::string_view name, int inputs, ShapeRule rule,
                      std::string_view attribute = "dtype") {
  return {name, {inputs}, Family::own_kernel, rule, {attribute, "seed", "seed2"}, {}, true};
}

}  // namespace

RandomInputs RandomInputs::of(std::string_view op) {
  int first = op.ends_with("Multinomial") ? 2 : 1;
  if (op.starts_with("StatelessRandomGet")) first = 0;
  if (op.ends_with("V2") || op == "StatelessShuffle" || op == keyed_multinomial_op) {
    return {RandomOrigin::key, first, first + 3};
  }
  if (!op.starts_with("Stateless")) return {RandomOrigin::stream, first, first};
  return {RandomOrigin::seed, first, first + 1};
}

OpDefinitions random_ops() {
  constexpr Family family = Family::own_kernel;
  return {
      stateful("RandomUniform", 1, random_reals),
      stateful("RandomUniformInt", 3, integers_between),
      stateful("RandomStandardNormal", 1, random_reals),
      stateful("TruncatedNormal", 1, random_reals),
      stateful("RandomShuffle", 1, shuffled),
      stateful("Multinomial", 2, multinomial, "output_dtype"),
      stateless("StatelessRandomUniform", 2, random_reals),
      stateless("StatelessRandomUniformV2", 4, random_reals),
      stateless("StatelessRandomUniformInt", 4, integers_between),
      stateless("StatelessRandomUniformIntV2", 6, integers_between),
      stateless("StatelessRandomUniformFullInt", 2, any_integers),
      stateless("StatelessRandomUniformFullIntV2", 4, any_integers),
      stateless("StatelessRandomNormal", 2, random_reals),
      stateless("StatelessRandomNormalV2", 4, random_reals),
      stateless("StatelessTruncatedNormal", 2, random_reals),
      stateless("StatelessTruncatedNormalV2", 4, random_reals),
      stateless("StatelessShuffle", 4, shuffled),
      stateless("StatelessMultinomial", 3, multinomial, "output_dtype"),
      stateless(keyed_multinomial_op, 5, multinomial, "output_dtype"),
      {"StatelessRandomGetKeyCounter", {1, 2}, family, key_and_counter, {}, {"key", "counter"}},
      {"StatelessRandomGetKeyCounterAlg",
       {1, 3},
       family,
       key_and_counter,
       {},
       {"key", "counter", "alg"}},
      {"StatelessRandomGetAlg", {0}, Family::metadata, algorithm},
      {"_SkipRandom", {3, 2}, family, skip},
  };
}

}  // namespace troupe

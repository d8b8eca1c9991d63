#include "devices/ops/registry.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

constexpr std::int64_t philox_algorithm = 1;
constexpr std::int64_t automatic_algorithm = 3;

Types key_and_counter(const Operation& op) {
  op.require_index_dtype(0);
  op.require_type(0, {op.dtype(0), {2}});
  return {{DType::uint64, {1}}, {DType::uint64, {2}}};
}

Types uniform(const Operation& op) {
  op.require_type(1, {DType::uint64, {1}});
  op.require_type(2, {DType::uint64, {2}});
  const std::int64_t algorithm = op.integer(3);
  require(algorithm == philox_algorithm || algorithm == automatic_algorithm,
          "algorithm {} is not Philox", algorithm);
  return {{op.attributes().get("dtype", DType::float32), op.shape_value(0)}};
}

}  // namespace

OpDefinitions random_ops() {
  return {
      {"StatelessRandomGetKeyCounter",
       {1, 2},
       Family::own_kernel,
       key_and_counter,
       {},
       {"key", "counter"}},
      {"StatelessRandomUniformV2", {4}, Family::own_kernel, uniform, {"dtype"}},
  };
}

}  // namespace troupe

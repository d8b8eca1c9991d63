#include "devices/ops/collective.hpp"

#include <algorithm>

#include "devices/ops/registry.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

struct Merge {
  std::string_view name;
  Formula formula;
};

constexpr std::array merges{Merge{"Add", Formula::add}, Merge{"Mul", Formula::multiply},
                            Merge{"Max", Formula::maximum}, Merge{"Min", Formula::minimum}};

Types reduce(const Operation& op) {
  for (int i = 1; i <= 3; ++i) op.require_type(i, {DType::int32, {}});
  const std::array supported{DType::float32, DType::float64, DType::int32, DType::int64};
  if (std::ranges::count(supported, op.dtype(0)) == 0) {
    fail(Code::unimplemented, "{} is not supported here", op.dtype(0));
  }
  return {op.input(0)};
}

}  // namespace

AllReduce AllReduce::of(const Attributes& attributes, std::span<const Tensor> inputs) {
  const auto& merge_op = attributes.get<std::string>("merge_op");
  const auto* merge = std::ranges::find(merges, merge_op, &Merge::name);
  require(merge != merges.end(), "merge_op '{}' is unknown", merge_op);
  const auto& final_op = attributes.get<std::string>("final_op");
  require(final_op == "Id" || final_op == "Div", "final_op '{}' is unknown", final_op);
  const auto scalar = [&](int index) { return inputs[index].values<std::int32_t>()[0]; };
  require(scalar(1) > 0, "group_size must be positive, got {}", scalar(1));
  return {.value = inputs[0],
          .group_size = scalar(1),
          .group_key = scalar(2),
          .instance_key = scalar(3),
          .merge = merge->formula,
          .averaged = final_op == "Div",
          .timeout_seconds = attributes.get("timeout_seconds", 0.0F)};
}

std::string describe(const AllReduce& request) {
  return fmt::format("all-reduce ({}, {}) of {}",
                     std::ranges::find(merges, request.merge, &Merge::formula)->name,
                     request.averaged ? "Div" : "Id", to_string(type_of(request.value)));
}

OpDefinitions collective_ops() {
  return {{.name = "CollectiveReduceV2",
           .arity = {Arity::any},
           .family = Family::exchange,
           .rule = reduce,
           .attributes = {"merge_op", "final_op", "communication_hint", "timeout_seconds",
                          "is_stateless", "max_subdivs_per_device"},
           .has_side_effects = true}};
}

}  // namespace troupe

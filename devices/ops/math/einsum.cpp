#include "devices/ops/math/einsum.hpp"

#include <algorithm>

#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr std::string_view ellipsis = "...";

bool has_ellipsis(std::string_view subscripts) {
  return subscripts.find(ellipsis) != std::string_view::npos;
}

/// The axes of an ellipsis count from its end, since that is how they broadcast.
Einsum::Labels spell_out(std::string_view subscripts, int ellipsis_rank) {
  Einsum::Labels labels;
  const std::size_t dots = subscripts.find(ellipsis);
  const auto named = std::ssize(subscripts) - (has_ellipsis(subscripts) ? std::ssize(ellipsis) : 0);
  if (named + ellipsis_rank > Einsum::max_labels) {
    fail(Code::invalid_argument, "'{}' has more axes than a tensor can", subscripts);
  }
  for (std::size_t i = 0; i < subscripts.size(); ++i) {
    if (i == dots) {
      for (int axis = -ellipsis_rank; axis < 0; ++axis) labels.push_back(axis);
      i += ellipsis.size() - 1;
    } else {
      require(subscripts[i] != '.', "'{}' has dots other than one ellipsis", subscripts);
      labels.push_back(static_cast<unsigned char>(subscripts[i]));
    }
  }
  return labels;
}

/// Returns how many axes its ellipsis has.
int add_input(Einsum& einsum, std::string_view subscripts, const Shape& shape) {
  const std::int64_t unnamed = shape.rank() - std::ssize(spell_out(subscripts, 0));
  require(has_ellipsis(subscripts) ? unnamed >= 0 : unnamed == 0, "'{}' does not fit shape {}",
          subscripts, shape);
  const int ellipsis_rank = static_cast<int>(unnamed);
  const Einsum::Labels& labels = einsum.inputs.emplace_back(spell_out(subscripts, ellipsis_rank));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::int64_t& size = einsum.sizes.try_emplace(labels[axis], shape[axis]).first->second;
    const bool broadcasts = labels[axis] < 0 && (size == 1 || shape[axis] == 1);
    require(broadcasts || size == shape[axis], "axis {} of '{}' with shape {} should have size {}",
            axis, subscripts, shape, size);
    if (size == 1) size = shape[axis];
  }
  return ellipsis_rank;
}

Types einsum(const Operation& op) {
  const Einsum equation = Einsum::of(op);
  Shape shape;
  for (const int label : equation.output) shape.push_back(equation.sizes.at(label));
  return {{op.dtype(0), shape}};
}

double einsum_work(const Operation& op) {
  double work = 1;
  for (const auto& [label, size] : Einsum::of(op).sizes) work *= static_cast<double>(size);
  return work;
}

}  // namespace

Einsum Einsum::of(const Operation& op) {
  const std::string_view equation = op.attributes().get<std::string>("equation");
  const std::size_t arrow = equation.find("->");
  require(arrow != std::string_view::npos && arrow == equation.rfind("->"),
          "'{}' must have one '->'", equation);
  const std::string_view operands = equation.substr(0, arrow);
  const std::string_view result = equation.substr(arrow + 2);
  const std::int64_t count = std::ranges::count(operands, ',') + 1;
  require(count <= 2, "'{}' must have one operand or two", equation);
  require(count == op.input_count(), "'{}' takes {} inputs, not {}", equation, count,
          op.input_count());

  Einsum einsum;
  const std::size_t comma = operands.find(',');
  int ellipsis_rank = add_input(einsum, operands.substr(0, comma), op.shape(0));
  if (count == 2) {
    ellipsis_rank =
        std::max(ellipsis_rank, add_input(einsum, operands.substr(comma + 1), op.shape(1)));
  }
  require(ellipsis_rank == 0 || has_ellipsis(result),
          "the output of '{}' has no ellipsis for {} dimensions", equation, ellipsis_rank);
  einsum.output = spell_out(result, ellipsis_rank);
  for (const int label : einsum.output) {
    require(einsum.sizes.contains(label), "no input of '{}' has the label '{}'", equation,
            static_cast<char>(label));
  }
  return einsum;
}

bool has(const Einsum::Labels& labels, int label) {
  return std::ranges::find(labels, label) != labels.end();
}

Einsum::Labels among(const Einsum::Labels& labels, const Einsum::Labels& others) {
  return without(labels, without(labels, others));
}

Einsum::Labels without(const Einsum::Labels& labels, const Einsum::Labels& others) {
  Einsum::Labels rest;
  for (const int label : labels) {
    if (!has(others, label)) rest.push_back(label);
  }
  return rest;
}

Einsum::Labels matrix_labels(const Shape& shape, int rows, int columns, bool transposed) {
  Einsum::Labels labels;
  for (int axis = 2 - shape.rank(); axis < 0; ++axis) labels.push_back(axis);
  labels.insert(labels.end(), {transposed ? columns : rows, transposed ? rows : columns});
  return labels;
}

OpRegistrations einsum_ops() {
  return {
      {"Einsum(inputs: N*T) -> output: T; T in numbers, equation: string", einsum, Trait::none,
       einsum_work},
  };
}

}  // namespace troupe

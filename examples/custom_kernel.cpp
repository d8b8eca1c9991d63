// Adds an op with its shape rule and kernel, and uses it eagerly and in a traced function.

#include <algorithm>
#include <iostream>
#include <troupe/troupe.hpp>

namespace {

/// The `k` greatest elements of a vector, in descending order.
troupe::CustomOp greatest_op() {
  using Types = troupe::CustomOp::Types;
  return {
      .name = "Greatest",
      .attributes = {"k"},
      .shape_rule =
          [](const Types& inputs, const troupe::Attributes& attributes) {
            const auto k = attributes.get<std::int64_t>("k");
            if (inputs[0].shape.rank() != 1 || inputs[0].shape[0] < k) {
              throw troupe::Error(troupe::Code::invalid_argument,
                                  "expected a vector of k or more, got " + to_string(inputs[0]));
            }
            return Types{{troupe::DType::float32, {k}}};
          },
      .kernel =
          [](const troupe::KernelContext& call) {
            std::ranges::partial_sort_copy(call.input<float>(0), call.output<float>(),
                                           std::greater());
          },
  };
}

}  // namespace

int main() {
  register_op(greatest_op());
  const troupe::Context context;
  const auto greatest = [&](const troupe::TensorHandle& x, int k) {
    return context.execute("Greatest", {x}, {{"k", k}})[0];
  };

  const auto scores = context.tensor({3.0F, -8.0F, 5.0F, 1.0F});
  const auto loudest = context.trace("loudest", [&](auto x) { return greatest(abs(x), 2); });
  std::cout << greatest(scores, 2) << '\n' << loudest({scores})[0] << '\n';
}

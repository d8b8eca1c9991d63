// Computes on two nodes. These live in this process; `troupe node` starts one anywhere.

#include <iostream>
#include <troupe/troupe.hpp>

int main() {
  const troupe::Node one;
  const troupe::Node other;
  troupe::Context context;
  context.set_cluster({{"ps", {one.address()}}, {"worker", {other.address()}}});

  const troupe::Variable weights = context.variable(context.tensor({1.0F, 2.0F}), "/job:ps");
  const auto step = context.trace(
      "step", [&](const troupe::TensorHandle& x) { weights.assign_add(x * weights.read()); });
  step({0.5F}, {.device = "/job:worker/task:0"});
  std::cout << weights.read() << '\n';
}

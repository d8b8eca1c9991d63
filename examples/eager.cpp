// Fits a line by gradient descent: eager ops, a variable, and a traced loop on two devices.

#include <iostream>
#include <troupe/troupe.hpp>

using troupe::Handles;
using troupe::TensorHandle;

int main() {
  const troupe::Context context(troupe::Environment({.cpu_devices = 2}));
  const TensorHandle x = context.tensor({1.0F, 2.0F, 3.0F});
  const TensorHandle y = x * 2.5;
  const troupe::Variable slope = context.variable(0.0F);

  const auto descend = [&](const Handles& count) {
    slope.assign_sub(0.1 * mean((slope * x - y) * x));
    return Handles{count[0] + 1};
  };
  const auto fit = context.trace("fit", [&](const TensorHandle& steps) {
    troupe::while_loop([&](const Handles& count) { return count[0] < steps; }, descend, {0});
    return multiply(slope, 4, "CPU:1");
  });

  const TensorHandle at_four = fit({100}, {.timeout = std::chrono::seconds(10)})[0];
  std::cout << "f(4) = " << at_four.item<float>() << " on " << at_four.device() << '\n';
}

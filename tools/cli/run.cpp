#include <iostream>

#include "invocation.hpp"

namespace troupe::cli {

void run(const RunFlags& flags) {
  const Invocation call(flags);
  const NamedTensors outputs = call.function(call.inputs);
  if (!flags.outputs.empty()) return call.save(outputs);
  for (const auto& [name, tensor] : outputs) {
    const std::string values = to_string(tensor);
    std::cout << name << ": " << to_string(tensor.dtype()) << to_string(tensor.shape()) << '\n'
              << values << '\n';
  }
}

}  // namespace troupe::cli

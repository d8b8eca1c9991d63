#include <iostream>

#include "invocation.hpp"
#include "printable.hpp"

namespace troupe::cli {

void run(const RunFlags& flags) {
  const Invocation call(flags);
  const NamedTensors outputs = call.function(call.inputs);
  call.save(outputs);
  for (const auto& [name, tensor] : outputs) {
    const auto given = std::ranges::find(flags.outputs, name, &Binding::key);
    const bool is_asked_for = given != flags.outputs.end() && given->file == standard_output;
    if (!flags.outputs.empty() && !is_asked_for) continue;
    const std::string values = to_string(tensor);
    std::cout << printable(name) << ": " << to_string(tensor.dtype()) << to_string(tensor.shape())
              << '\n'
              << values << '\n';
  }
}

}  // namespace troupe::cli

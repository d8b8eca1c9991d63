#include <iostream>

#include "support/model_call.hpp"
#include "support/printable.hpp"
#include "support/trace_file.hpp"

namespace troupe::cli {
namespace {

NamedTensors call_traced(ModelCall& call, TraceFile trace) {
  call.context.collect_metadata(trace.is_wanted());
  NamedTensors outputs;
  trace.write_after([&] {
    try {
      outputs = call.function(call.inputs);
    } catch (const Error&) {
      trace.add(call.context.metadata());
      throw;
    }
    trace.add(call.context.metadata());
  });
  return outputs;
}

}  // namespace

void run(const RunFlags& flags) {
  ModelCall call(flags);
  const NamedTensors outputs = call_traced(call, TraceFile(flags.trace));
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

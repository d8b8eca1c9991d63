#include "invocation.hpp"

#include "specs.hpp"

namespace troupe::cli {
namespace {

Function load_function(Context& context, const RunFlags& flags) {
  const SavedModel saved(flags.model, flags.tags);
  const std::string task =
      flags.connect.empty() ? "" : context.connect(flags.connect, flags.connect_timeout());
  return Model(context, saved, on_task(task, flags.device), flags.timeout())
      .signature(flags.signature);
}

}  // namespace

Invocation::Invocation(const RunFlags& flags)
    : context(flags.environment(), {.timeout = flags.timeout()}),
      function(load_function(context, flags)),
      files(flags.outputs) {
  const Signature& signature = function.signature();
  for (const Binding& output : files) find_spec(signature, signature.outputs, "output", output.key);
  for (const auto& [key, file] : flags.inputs) inputs[key] = load_tensor(file);
  feed_group(signature, 1, 1, inputs);
}

void Invocation::save(const NamedTensors& outputs) const {
  for (const auto& [key, file] : files) save_tensor(file, outputs.at(key));
}

std::string on_task(const std::string& task, const std::string& device) {
  return task.empty() || device.empty() ? task + device : task + "/" + device;
}

}  // namespace troupe::cli

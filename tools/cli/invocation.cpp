#include "invocation.hpp"

#include <iostream>

#include "specs.hpp"

namespace troupe::cli {
namespace {

std::vector<std::string> keys_of(const Bindings& bindings) {
  std::vector<std::string> keys;
  for (const Binding& binding : bindings) keys.push_back(binding.key);
  return keys;
}

/// Whether a key has the form "node:0", and is not one of `specs`.
bool names_a_tensor(const Bindings& bindings, const std::vector<TensorSpec>& specs) {
  return std::ranges::any_of(bindings, [&](const Binding& binding) {
    return binding.key.find(':') != std::string::npos &&
           std::ranges::count(specs, binding.key, &TensorSpec::name) == 0;
  });
}

SavedModel load(const RunFlags& flags) {
  std::error_code unreadable;
  if (std::filesystem::is_directory(flags.model, unreadable)) {
    SavedModel saved(flags.model, flags.tags);
    const auto found = std::ranges::find(saved.signatures(), flags.signature, &Signature::name);
    const Signature usual = found != saved.signatures().end() ? *found : Signature();
    if (!names_a_tensor(flags.inputs, usual.inputs) &&
        !names_a_tensor(flags.outputs, usual.outputs)) {
      return saved;
    }
  }
  return SavedModel::between(
      flags.model, {keys_of(flags.inputs), keys_of(flags.outputs), flags.signature}, flags.tags);
}

Function load_function(Context& context, const RunFlags& flags) {
  const SavedModel saved = load(flags);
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
  for (const auto& [key, file] : flags.inputs) inputs[key] = load_tensor(file, key);
  feed_group(signature, 1, 1, inputs);
}

void Invocation::save(const NamedTensors& outputs) const {
  std::map<std::string, NamedTensors> archives;
  for (const auto& [key, file] : files) {
    if (file == standard_output) continue;
    const Tensor& tensor = outputs.at(key);
    if (tensor.dtype() == DType::bfloat16) {
      std::cerr << "output '" << key << "' is saved as float32, because numpy has no bfloat16\n";
    }
    if (file.ends_with(".npz")) {
      archives[file][key] = tensor;
    } else {
      save_tensor(file, tensor);
    }
  }
  for (const auto& [file, tensors] : archives) save_tensors(file, tensors);
}

std::string on_task(const std::string& task, const std::string& device) {
  return task.empty() || device.empty() ? task + device : task + "/" + device;
}

}  // namespace troupe::cli

#include <fmt/format.h>

#include <iostream>

#include "commands.hpp"
#include "json.hpp"
#include "specs.hpp"

namespace troupe::cli {
namespace {

/// The supported ops of `signature` that would run on the CPU instead of on `device`.
std::vector<std::string> fallbacks(const Context& context, const Signature& signature,
                                   const std::string& device) {
  std::vector<std::string> ops;
  for (const std::string& op : signature.ops) {
    if (!context.has_kernel(device, op) && context.has_kernel("CPU", op)) ops.push_back(op);
  }
  return ops;
}

std::size_t total_bytes(const NamedTensors& variables) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : variables) bytes += value.byte_size();
  return bytes;
}

Json to_json(const std::vector<TensorSpec>& specs) {
  Json json = Json::object();
  for (const auto& [name, dtype, shape] : specs) {
    json[name] = {{"dtype", to_string(dtype)}, {"shape", shape.dims ? Json(*shape.dims) : Json()}};
  }
  return json;
}

void print_json(const SavedModel& model, const Context& context, const std::string& device) {
  Json signatures = Json::object();
  for (const Signature& signature : model.signatures()) {
    signatures[signature.name] = {
        {"inputs", to_json(signature.inputs)},
        {"outputs", to_json(signature.outputs)},
        {"ops", signature.ops},
        {"unsupported", signature.unsupported},
        {"on_cpu", fallbacks(context, signature, device)},
        {"error", signature.status.ok() ? Json() : Json(Error(signature.status).what())}};
  }
  std::vector<TensorSpec> variables;
  for (const auto& [name, value] : model.variables()) {
    variables.push_back(
        {name, value.dtype(), {std::vector(value.shape().begin(), value.shape().end())}});
  }
  std::cout << to_line({{"signatures", signatures},
                        {"variables", to_json(variables)},
                        {"variable_bytes", total_bytes(model.variables())}});
}

void print_text(const SavedModel& model, const Context& context, const std::string& device) {
  for (const Signature& signature : model.signatures()) {
    std::cout << "signature " << signature.name << '\n';
    for (const TensorSpec& spec : signature.inputs) {
      std::cout << fmt::format("  input   {}: {}\n", spec.name, type_text(spec));
    }
    for (const TensorSpec& spec : signature.outputs) {
      std::cout << fmt::format("  output  {}: {}\n", spec.name, type_text(spec));
    }
    if (!signature.status.ok()) {
      std::cout << "  cannot run: " << Error(signature.status).what() << '\n';
    } else if (const auto ops = fallbacks(context, signature, device); !ops.empty()) {
      std::cout << fmt::format("  on the CPU: {}\n", fmt::join(ops, ", "));
    }
  }
  std::cout << fmt::format("{} variables, {} bytes\n", model.variables().size(),
                           total_bytes(model.variables()));
}

}  // namespace

void inspect(const ModelFlags& flags) {
  const SavedModel model(flags.model, flags.tags);
  const Context context;
  // Refuses an absent device, even for a model without ops.
  context.find_device(flags.device);
  (flags.json ? print_json : print_text)(model, context, flags.device);
}

}  // namespace troupe::cli

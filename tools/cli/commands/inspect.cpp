#include <fmt/format.h>

#include <iostream>

#include "support/flags.hpp"
#include "support/json.hpp"
#include "support/printable.hpp"
#include "support/specs.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;

/// The supported ops of `signature` that would run on the CPU instead of on `device`.
std::vector<std::string> fallbacks(const Context& context, const Signature& signature,
                                   const std::string& device) {
  std::vector<std::string> ops;
  for (const std::string& op : signature.ops) {
    if (!context.has_kernel(device, op) && context.has_kernel("CPU", op)) ops.push_back(op);
  }
  return ops;
}

void print_fallbacks(const std::vector<std::string>& ops) {
  std::vector<std::string> always;
  std::vector<std::string> of_loops;
  for (const std::string& op : ops) {
    (op.ends_with("While") || op.starts_with("TensorList") ? of_loops : always).push_back(op);
  }
  if (!always.empty()) std::cout << fmt::format("  on the CPU: {}\n", fmt::join(always, ", "));
  if (!of_loops.empty()) {
    std::cout << fmt::format("  on the CPU, unless its loops can be unrolled: {}\n",
                             fmt::join(of_loops, ", "));
  }
}

std::size_t total_bytes(const NamedTensors& variables) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : variables) {
    if (value.dtype() != DType::string) {
      bytes += value.byte_size();
      continue;
    }
    for (const std::string& text : value.values<std::string>()) bytes += text.size();
  }
  return bytes;
}

/// The size of a GraphDef, or of all that a SavedModel's folder holds.
std::uintmax_t file_bytes(const fs::path& model) {
  const auto size_of_file = [](const fs::path& file) {
    std::error_code is_no_file;
    const std::uintmax_t size = fs::file_size(file, is_no_file);
    return is_no_file ? 0 : size;
  };
  std::uintmax_t bytes = size_of_file(model);
  std::error_code unreadable;
  for (fs::recursive_directory_iterator entry(model, unreadable);
       entry != fs::recursive_directory_iterator(); entry.increment(unreadable)) {
    bytes += size_of_file(entry->path());
  }
  return bytes;
}

std::vector<TensorSpec> specs_of(const NamedTensors& variables) {
  std::vector<TensorSpec> specs;
  for (const auto& [name, value] : variables) {
    specs.push_back(
        {name, value.dtype(), {std::vector(value.shape().begin(), value.shape().end())}});
  }
  return specs;
}

Json to_json(const std::vector<TensorSpec>& specs) {
  Json json = Json::object();
  for (const auto& [name, dtype, shape] : specs) {
    json[name] = {{"dtype", dtype == DType::invalid ? Json() : Json(to_string(dtype))},
                  {"shape", shape.dims ? Json(*shape.dims) : Json()}};
  }
  return json;
}

void print_json(const SavedModel& model, const Context& context, const ModelFlags& flags) {
  Json signatures = Json::object();
  for (const Signature& signature : model.signatures()) {
    signatures[signature.name] = {
        {"inputs", to_json(signature.inputs)},
        {"outputs", to_json(signature.outputs)},
        {"ops", signature.ops},
        {"unsupported", signature.unsupported},
        {"on_cpu", fallbacks(context, signature, flags.device)},
        {"error", signature.status.ok() ? Json() : Json(Error(signature.status).what())}};
  }
  std::cout << to_line({{"signatures", signatures},
                        {"variables", to_json(specs_of(model.variables()))},
                        {"variable_bytes", total_bytes(model.variables())},
                        {"file_bytes", file_bytes(flags.model)}});
}

void print_text(const SavedModel& model, const Context& context, const ModelFlags& flags) {
  for (const Signature& signature : model.signatures()) {
    std::error_code unreadable;
    std::cout << (fs::is_directory(flags.model, unreadable)
                      ? "signature " + printable(signature.name)
                      : "GraphDef, with its placeholders and likely outputs")
              << '\n';
    for (const TensorSpec& spec : signature.inputs) {
      std::cout << fmt::format("  input   {}: {}\n", printable(spec.name), type_text(spec));
    }
    for (const TensorSpec& spec : signature.outputs) {
      std::cout << fmt::format("  output  {}: {}\n", printable(spec.name), type_text(spec));
    }
    if (!signature.status.ok()) {
      std::cout << "  cannot run: " << printable(Error(signature.status).what()) << '\n';
    }
    print_fallbacks(fallbacks(context, signature, flags.device));
  }
  for (const TensorSpec& spec : specs_of(model.variables())) {
    std::cout << fmt::format("variable {}: {}\n", printable(spec.name), type_text(spec));
  }
  std::cout << fmt::format("{} variables, {} bytes; {} bytes on disk\n", model.variables().size(),
                           total_bytes(model.variables()), file_bytes(flags.model));
}

}  // namespace

void inspect(const ModelFlags& flags) {
  const SavedModel model(flags.model, flags.tags);
  const Context context;
  // Refuses an absent device, even for a model without ops.
  context.find_device(flags.device);
  (flags.json ? print_json : print_text)(model, context, flags);
}

}  // namespace troupe::cli

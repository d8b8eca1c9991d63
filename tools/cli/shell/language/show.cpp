#include "shell/language/show.hpp"

#include <fmt/core.h>

#include "shell/language/evaluator.hpp"
#include "shell/language/literals.hpp"
#include "shell/terminal/array_text.hpp"
#include "shell/terminal/console.hpp"
#include "support/specs.hpp"

namespace troupe::cli::shell {
namespace {

std::string heading_of(const TensorHandle& handle) {
  return fmt::format("{}{} on {}", to_string(handle.dtype()), to_string(handle.shape()),
                     short_device(handle.device()));
}

void show_tensor(const TensorHandle& handle, const std::string& label) {
  // The handle of a variable or a table has nothing to show below its heading.
  const Words lines = handle.dtype() == DType::resource ? Words() : array_lines(handle.get());
  print({{label, label.empty() ? Style::plain : Style::bold}, {heading_of(handle), Style::dim}});
  for (const std::string& line : lines) print(line);
}

std::string specs_text(const std::vector<TensorSpec>& specs) {
  Words all;
  for (const TensorSpec& spec : specs) all.push_back(spec.name + ": " + type_text(spec));
  return joined(all);
}

void show_signature(const Signature& signature) {
  print({{signature.name, Style::bold},
         {fmt::format("({}) -> {}", specs_text(signature.inputs), specs_text(signature.outputs))}});
  if (!signature.status.ok()) print({{"  cannot run: ", Style::red}, {signature.status.message}});
}

}  // namespace

void show(Session& session, const Value& value) {
  Evaluator evaluator(session, false);
  if (value.is<Pending>()) {
    show(session, evaluator.resolved(value));
  } else if (const auto* outputs = value.as<Outputs>()) {
    for (std::size_t i = 0; i < outputs->handles.size(); ++i) {
      const std::string& name = outputs->names[i];
      show_tensor(outputs->handles[i], (name.empty() ? fmt::format("[{}]", i) : name) + ": ");
    }
  } else if (const auto* model = value.as<ModelPtr>()) {
    print({{summary_of(value), Style::dim}});
    for (const Signature& signature : (*model)->saved.signatures()) show_signature(signature);
  } else if (const auto* signature = value.as<ModelSignature>()) {
    show_signature(signature->owner->saved.signature(signature->name));
  } else if (value.is<DType>() || value.is<GroupPtr>() || value.is<GroupMethod>()) {
    print(summary_of(value));
  } else if (!value.is<std::monostate>()) {
    show_tensor(evaluator.materialize(value), value.is<Variable>() ? "variable " : "");
  }
}

std::string summary_of(const Value& value) {
  if (const auto* handle = value.as<TensorHandle>()) {
    try {
      return handle->is_ready() ? heading_of(*handle) : "pending";
    } catch (const Error& error) {
      return abridged(std::string("failed: ") + error.what());
    }
  }
  if (const auto* variable = value.as<Variable>()) {
    return "variable on " + short_device(variable->handle().device());
  }
  if (const auto* model = value.as<ModelPtr>()) {
    return fmt::format("model {} on {}", (*model)->path, short_device((*model)->device));
  }
  if (const auto* group = value.as<GroupPtr>()) {
    return fmt::format("group {} of {}", (*group)->key, joined((*group)->members));
  }
  if (const auto* method = value.as<GroupMethod>()) {
    return fmt::format("{} of group {}", method->name, method->owner->key);
  }
  if (const auto* signature = value.as<ModelSignature>()) {
    return fmt::format("signature {} of {}", signature->name, signature->owner->path);
  }
  if (const auto* outputs = value.as<Outputs>()) return counted(outputs->handles.size(), "output");
  if (const auto* call = value.as<Pending>()) return call->is_ready() ? "outputs" : "pending";
  if (const auto* dtype = value.as<DType>()) return to_string(*dtype);
  return is_literal(value) ? abridged(joined(array_lines(literal_tensor(value)))) : kind_of(value);
}

}  // namespace troupe::cli::shell

#include "runtime/formats/graphdef/implementations.hpp"

namespace troupe {
namespace {

std::string_view annotation_of(const schema::Function& function, const char* name) {
  const auto found = function.annotations().find(name);
  return found == function.annotations().end() ? std::string_view() : found->second.text();
}

/// It is empty for either half of a gradient, which fits only the other half that it was made with.
std::string_view interface_of(const schema::Function& function) {
  const bool is_paired = function.annotations().contains("forward_function_name") ||
                         function.annotations().contains("backward_function_name");
  return is_paired ? std::string_view() : annotation_of(function, "api_implements");
}

bool prefers_cpu(const schema::Function& function) {
  return annotation_of(function, "api_preferred_device") == "CPU";
}

}  // namespace

CpuImplementations::CpuImplementations(const schema::Graph& graph) {
  for (const schema::Function& function : graph.library().function()) {
    const std::string_view name = interface_of(function);
    if (!name.empty() && prefers_cpu(function)) by_interface_.emplace(name, &function);
  }
}

const schema::Function& CpuImplementations::of(const schema::Function& function) const {
  const auto found = by_interface_.find(interface_of(function));
  if (found == by_interface_.end() || prefers_cpu(function)) return function;
  const schema::OpDef& other = found->second->signature();
  const bool fits = other.input_size() == function.signature().input_size() &&
                    other.output_size() == function.signature().output_size();
  return fits ? *found->second : function;
}

}  // namespace troupe

#include "runtime/named_tensors.hpp"

#include <algorithm>

#include "messages/fail.hpp"
#include "runtime/names.hpp"

namespace troupe {
namespace {

Tensor conform(const Tensor& tensor, const TensorSpec& spec) {
  try {
    Tensor converted = spec.dtype == DType::invalid ? tensor : tensor.converted(spec.dtype);
    require(spec.shape.admits(tensor.shape()), "expected shape {}, got {}", spec.shape,
            tensor.shape());
    return converted;
  } catch (...) {
    rethrow_at("input '" + spec.name + "'");
  }
}

}  // namespace

std::vector<Tensor> in_order(const Signature& signature, const NamedTensors& inputs) {
  const auto refuse = [&](std::string_view problem, const std::string& name) {
    fail(Code::invalid_argument, "signature '{}' {} input '{}'; its inputs are: {}", signature.name,
         problem, name, list_names(signature.inputs));
  };
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(signature.inputs, name, &TensorSpec::name) == 0) refuse("has no", name);
  }
  std::vector<Tensor> ordered;
  ordered.reserve(inputs.size());
  for (const TensorSpec& spec : signature.inputs) {
    const auto found = inputs.find(spec.name);
    if (found == inputs.end()) refuse("needs", spec.name);
    ordered.push_back(conform(found->second, spec));
  }
  return ordered;
}

NamedTensors by_name(const Signature& signature, const std::vector<Tensor>& outputs) {
  NamedTensors named;
  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    named.emplace(signature.outputs[i].name, outputs.at(i));
  }
  return named;
}

}  // namespace troupe

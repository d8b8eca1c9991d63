#include "actors/training/replica.hpp"

#include "actors/training/share.hpp"
#include "actors/worker/request_handler.hpp"
#include "messages/codecs/wire_codec.hpp"
#include "messages/core/digest.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

Replica::Replica(const job::Load& load, const WorkerEnv& env, bool is_trusted)
    : train_spec_(load.train),
      evaluate_spec_(load.evaluate),
      placement_(env.placement(DeviceName::parse(load.device))) {
  Module module = decode_module({&load.tensors.at(job::Load::module_key), 1});
  for (const auto& [name, graph] : module.functions) {
    if (!is_trusted) require_public(graph);
    const job::FunctionSpec& spec = name == train_spec_.name ? train_spec_ : evaluate_spec_;
    require(std::cmp_equal(graph.parameters, spec.inputs.size()) &&
                graph.results.size() == spec.outputs.size(),
            "function '{}' does not match its description", name);
  }
  if (!evaluate_spec_.name.empty()) {
    evaluation_.functions.insert(module.functions.extract(evaluate_spec_.name));
  }
  for (const std::string& name : load.variables) module.variables[name] = {};
  train_ = loaded_.emplace(module, placement_).function(train_spec_.name);
  written_.insert(train_->writes().begin(), train_->writes().end());
}

std::shared_ptr<BoundFunction> Replica::bind_evaluate() const {
  return LoadedModule({evaluation_.functions, values(false)}, placement_)
      .function(evaluate_spec_.name);
}

bool Replica::is_written(const std::string& variable) const {
  return written_.contains(loaded_->variable(variable));
}

TensorsByName Replica::values(bool only_written) const {
  TensorsByName values = loaded_->values();
  values.erase(share_variable);
  if (only_written) std::erase_if(values, [&](const auto& it) { return !is_written(it.first); });
  return values;
}

std::string Replica::digest() const {
  std::vector<std::string> digests;
  for (const auto& [name, value] : values(false)) {
    const bool has_bytes = value.dtype() == DType::string || !holds_objects(value.dtype());
    if (has_bytes && !name.starts_with("__troupe_")) digests.push_back(digest_of(value));
  }
  return digest_of(Tensor::from(digests));
}

void Replica::restore(const TensorsByName& values) {
  written_bytes_ = 0;
  for (const auto& [name, value] : values) {
    const VariableStoragePtr storage = loaded_->variable(name);
    VariableStorage::write({&storage, 1}, {&value, 1});
    if (written_.contains(storage)) {
      written_bytes_ += value.byte_size();
    } else {
      storage->make_constant_until_written();
    }
  }
}

std::vector<Tensor> arguments_of(const job::FunctionSpec& function, const TensorsByName& inputs) {
  std::vector<Tensor> arguments;
  for (const std::string& name : function.inputs) {
    const auto found = inputs.find(name);
    require(found != inputs.end(), "signature '{}' needs input '{}'", function.name, name);
    const Shape& shape = found->second.shape();
    const bool has_rows = shape.rank() > 0 && std::ranges::count(share_inputs, name) == 0;
    require(function.fixed_rows == 0 || !has_rows || shape[0] == function.fixed_rows,
            "input '{}': signature '{}' takes {} rows on each worker, got shape {}", name,
            function.name, function.fixed_rows, shape);
    arguments.push_back(found->second);
  }
  return arguments;
}

TensorsByName outputs_of(const job::FunctionSpec& function, std::vector<Tensor> outputs) {
  TensorsByName named;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    named[function.outputs.at(i)] = std::move(outputs[i]);
  }
  return named;
}

}  // namespace troupe

#include <algorithm>

#include "messages/core/buffer.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/list_names.hpp"
#include "runtime/model/saved_model_contents.hpp"

namespace troupe {

SavedModel::SavedModel(const std::filesystem::path& path, const std::vector<std::string>& tags)
    : contents_(std::make_shared<Contents>(load_model(path, tags, nullptr))) {}

SavedModel SavedModel::between(const std::filesystem::path& path, const Endpoints& endpoints,
                               const std::vector<std::string>& tags) {
  return SavedModel(std::make_shared<const Contents>(load_model(path, tags, &endpoints)));
}

const std::vector<Signature>& SavedModel::signatures() const {
  return contents_->signatures;
}

const Signature& SavedModel::signature(std::string_view name) const {
  const auto found = std::ranges::find(signatures(), name, &Signature::name);
  if (found == signatures().end()) {
    fail(Code::not_found, "there is no signature '{}'; there are: {}", name,
         list_names(signatures()));
  }
  return *found;
}

const NamedTensors& SavedModel::variables() const {
  return contents_->module.variables;
}

SavedModel SavedModel::with_variables(const NamedTensors& values) const {
  auto contents = std::make_shared<Contents>(*contents_);
  contents->module.variables = with_values(variables(), values);
  return SavedModel(std::move(contents));
}

NamedTensors with_values(NamedTensors variables, const NamedTensors& values) {
  for (const auto& [name, value] : values) {
    const auto found = variables.find(name);
    require(found != variables.end(), "the model's checkpoint has no variable '{}'", name);
    require(type_of(value) == type_of(found->second), "variable '{}' is {}, not {}", name,
            to_string(type_of(found->second)), to_string(type_of(value)));
    found->second = value;
  }
  return variables;
}

}  // namespace troupe

#include "troupe/model_writer.hpp"

#include <cmath>

#include "devices/plan/passes/functionalize.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/checkpoint/checkpoint_writer.hpp"
#include "runtime/formats/saved_model/model_folder.hpp"
#include "runtime/model/saved_model_contents.hpp"

namespace troupe {

namespace fs = std::filesystem;

namespace {

template <class Real>
bool stays_finite_as(const Tensor& before, const Tensor& after) {
  const auto* old_numbers = static_cast<const Real*>(before.data());
  const auto* numbers = static_cast<const Real*>(after.data());
  const std::size_t count = after.byte_size() / sizeof(Real);
  for (std::size_t i = 0; i < count; ++i) {
    if (!std::isfinite(numbers[i]) && std::isfinite(old_numbers[i])) return false;
  }
  return true;
}

/// A model may start with infinities on purpose, as in a mask or a running minimum.
bool stays_finite(const Tensor& before, const Tensor& after) {
  switch (after.dtype()) {
    case DType::float16:
    case DType::bfloat16:
      return stays_finite(before.converted(DType::float32), after.converted(DType::float32));
    case DType::float32:
    case DType::complex64: return stays_finite_as<float>(before, after);
    case DType::float64:
    case DType::complex128: return stays_finite_as<double>(before, after);
    default: return true;
  }
}

}  // namespace

class ModelWriter::Impl {
 public:
  Impl(const SavedModel::Contents& source, const fs::path& folder, Overwrite overwrite,
       const std::optional<Term>& term)
      : variables_(source.module.variables),
        keys_(source.checkpoint_keys),
        checkpoint_(Checkpoint(source.folder / "variables" / "variables"), replaced_keys()),
        folder_(source.folder, folder, checkpoint_.bytes(), overwrite, term) {}

  bool has_room_to_repeat() const { return folder_.has_room_to_repeat(); }

  void write(const NamedTensors& values, const std::map<std::string, std::string>& notes) {
    std::map<std::string, Tensor> by_key;
    for (const auto& [name, value] : with_values(variables_, values)) {
      if (!keys_.contains(name)) continue;
      require(stays_finite(variables_.at(name), value),
              "variable '{}' is no longer finite, so nothing is saved", name);
      by_key[keys_.at(name)] = value;
    }
    for (const auto& [name, text] : notes) {
      require(!name.empty() && fs::path(name).filename() == name && !name.starts_with("variables."),
              "a note cannot be called '{}'", name);
    }
    folder_.save([&](const fs::path& staged) {
      checkpoint_.write(staged / "variables", by_key);
      for (const auto& [name, text] : notes) write_file(staged / name, {text});
    });
  }

 private:
  std::set<std::string> replaced_keys() const {
    std::set<std::string> keys;
    for (const auto& [name, key] : keys_) keys.insert(key);
    return keys;
  }

  NamedTensors variables_;
  std::map<std::string, std::string> keys_;
  CheckpointWriter checkpoint_;
  ModelFolder folder_;
};

ModelWriter::ModelWriter(const SavedModel& source, const fs::path& folder, Overwrite overwrite,
                         const std::optional<Term>& term) {
  const SavedModel::Contents& contents = *source.contents_;
  require(!contents.checkpoint_keys.empty(), "the model has no variables to save");
  for (const auto& [signature, graph] : contents.module.functions) {
    if (contents.unsavable.empty()) break;
    for (const std::string& name : functionalize(graph).variables.writes) {
      if (!contents.unsavable.contains(name)) continue;
      fail(Code::unimplemented, "signature '{}' changes '{}', and only numeric variables are saved",
           signature, name);
    }
  }
  require(!folder.empty(), "a model cannot be saved to a folder without a name");
  impl_ = std::make_unique<Impl>(contents, folder, overwrite, term);
}

ModelWriter::~ModelWriter() = default;

bool ModelWriter::has_room_to_repeat() const {
  return impl_->has_room_to_repeat();
}

void ModelWriter::write(const NamedTensors& values,
                        const std::map<std::string, std::string>& notes) {
  impl_->write(values, notes);
}

}  // namespace troupe

#pragma once

#include "troupe/saved_model.hpp"

namespace troupe {

/// Saves a model with new values for its variables, as a SavedModel that TensorFlow loads. Each
/// save is atomic and durable: whenever the process or the machine stops, the folder holds the last
/// save or the one before it.
class TROUPE_API ModelWriter {
 public:
  /// Reads what it keeps of `source`'s folder, and locks `folder`, which may be the same one.
  /// Throws AlreadyExists if that holds another model, and FailedPrecondition if it is locked.
  /// Files in it that are no part of the model are left alone.
  ModelWriter(const SavedModel& source, const std::filesystem::path& folder);
  ModelWriter(const ModelWriter&) = delete;
  ModelWriter& operator=(const ModelWriter&) = delete;
  ~ModelWriter();

  /// `values` are as for SavedModel::with_variables. `notes` are the names and contents of further
  /// files in the folder's variables/, which change at the same moment as the values.
  void write(const NamedTensors& values, const std::map<std::string, std::string>& notes = {});

 private:
  class Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace troupe

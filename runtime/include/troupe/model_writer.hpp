#pragma once

#include <optional>

#include "troupe/fence.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

/// What a ModelWriter may replace in a folder other than its model's own.
enum class Overwrite : std::uint8_t {
  nothing,
  /// Other values for the same graph, such as an earlier result.
  weights,
  anything,
};

/// Saves a model with new values for its variables, as a SavedModel that TensorFlow loads. Each
/// save is atomic and durable: whenever the process or the machine stops, the folder holds the last
/// save or the one before it.
class TROUPE_API ModelWriter {
 public:
  /// Reads what it keeps of `source`'s folder, and locks `folder`, which may be the same one.
  /// Throws AlreadyExists if that holds more than it may overwrite, FailedPrecondition if it is
  /// locked, and ResourceExhausted if a save would not fit. Files in it that are no part of the
  /// model are left alone, and so are its modes.
  ///
  /// With a `term`, it takes the folder over from the job's lower terms, even if their writers are
  /// still open. Those then change nothing more, and throw Aborted. So does this constructor if a
  /// higher term has been there.
  ModelWriter(const SavedModel& source, const std::filesystem::path& folder,
              Overwrite overwrite = Overwrite::nothing, const std::optional<Term>& term = {});
  ModelWriter(const ModelWriter&) = delete;
  ModelWriter& operator=(const ModelWriter&) = delete;
  ~ModelWriter();

  /// Whether there was room for more than one save, each of which is written beside the last.
  bool has_room_to_repeat() const;

  /// `values` are as for SavedModel::with_variables. `notes` are the names and contents of further
  /// files in the folder's variables/, which change at the same moment as the values. Throws
  /// InvalidArgument if a number that is finite in the source no longer is.
  void write(const NamedTensors& values, const std::map<std::string, std::string>& notes = {});

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace troupe

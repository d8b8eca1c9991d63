#pragma once

#include "commands.hpp"

namespace troupe::cli {

/// How far a job has come. docs/training.md describes its file.
struct Position {
  std::int64_t step = 0;
  /// Over all epochs.
  std::int64_t rows_taken = 0;
  /// Of the data.
  std::int64_t rows = 0;
  /// Absent if the rows are not shuffled.
  std::optional<std::uint64_t> seed;
};

/// The folder of `--save`. Without the flag it saves nothing.
class Checkpoints {
 public:
  /// With `--resume`, it reads the last save, and throws if that is of another job.
  Checkpoints(const TrainFlags& flags, const SavedModel& model, std::int64_t rows);

  /// What the job starts from.
  const SavedModel& first_model() const { return first_model_; }
  const Position& first_position() const { return first_; }
  /// Whether the folder holds a job that is not resumed.
  bool starts_over() const;

  /// Saves, unless the trainer has taken no step since the last time. Returns whether it did.
  bool save(Trainer& trainer);

 private:
  const TrainFlags* flags_;
  std::optional<ModelWriter> writer_;
  SavedModel first_model_;
  Position first_;
  std::int64_t saved_step_ = 0;
};

}  // namespace troupe::cli

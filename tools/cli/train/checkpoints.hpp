#pragma once

#include "train/dataset.hpp"
#include "train/position.hpp"

namespace troupe::cli {

/// The folder of `--save`. Without the flag it saves nothing.
class Checkpoints {
 public:
  /// With `--resume`, it reads the last save if there is one, and throws if that is of another job.
  Checkpoints(const TrainFlags& flags, SavedModel model, const Dataset& data);

  /// What the job starts from.
  const SavedModel& first_model() const { return first_model_; }
  const Position& first_position() const { return first_; }
  bool lacks_room_to_repeat() const { return writer_ && !writer_->has_room_to_repeat(); }

  /// Whether the steps up to this one are in no save yet, although there is a folder.
  bool is_unsaved(std::int64_t step) const { return writer_ && step != saved_step_; }
  /// Whether `--checkpoint-seconds` asks for a save.
  bool is_due() const;
  /// Saves if the trainer's last step is unsaved. Returns whether it did.
  bool save(Trainer& trainer);

 private:
  using Clock = std::chrono::steady_clock;

  void open(Overwrite overwrite);
  void resume();

  const TrainFlags* flags_;
  std::optional<ModelWriter> writer_;
  SavedModel first_model_;
  Position first_;
  std::int64_t saved_step_ = 0;
  Clock::time_point saved_at_ = Clock::now();
  Timeout time_to_save_{};
};

}  // namespace troupe::cli

#pragma once

#include <atomic>
#include <future>

#include "train/dataset.hpp"
#include "train/position.hpp"

namespace troupe::cli {

/// The folder of `--save`. Without the flag it saves nothing. One thread may `save` while
/// another calls the const methods. `look`, `open` and `close` must overlap with no other call.
class Checkpoints {
 public:
  enum class Access : std::uint8_t { read, write };

  /// Calls `look` or `open`. With `--resume`, those read the last save if there is one, and throw
  /// if that is of another job.
  Checkpoints(const TrainFlags& flags, SavedModel model, const Dataset& data,
              Access access = Access::write);

  /// Finds what the job starts from without locking or writing, even while another process saves.
  /// `is_takeover` means that the job already runs, so that a save of the same job counts without
  /// `--resume` too.
  void look(bool is_takeover = false);
  /// Locks the folder for saves, and finds what the job starts from. See ModelWriter for `term`.
  void open(const std::optional<Term>& term = {}, bool is_takeover = false);
  void close() { writer_.reset(); }

  /// Whether another process has saved since this object was made.
  bool has_changed() const;
  /// The hashes of the first weights and of the data.
  const Position& origin() const { return origin_; }

  /// What the job starts from.
  const SavedModel& first_model() const { return first_model_; }
  const Position& first_position() const { return first_; }
  bool lacks_room_to_repeat() const { return writer_ && !writer_->has_room_to_repeat(); }

  /// Whether the steps up to this one are in no save yet, although there is a folder.
  bool is_unsaved(std::int64_t step) const { return writer_ && step != saved_step_; }
  /// Whether `--checkpoint-seconds` asks for a save.
  bool is_due() const;
  /// Saves if `step` is unsaved. Returns whether it did.
  bool save(std::int64_t step, const NamedTensors& variables,
            std::vector<std::int64_t> random_streams);

 private:
  using Clock = std::chrono::steady_clock;

  void open_writer(Overwrite overwrite, const std::optional<Term>& term);
  /// How the job that saved at `saved` differs from this one. Empty if it does not.
  std::string difference_from(const Position& saved) const;
  /// The position of the save that the job goes on from, if there is one.
  std::optional<Position> own_save(bool is_takeover) const;
  void start_from(std::optional<Position> saved);

  const TrainFlags* flags_;
  std::optional<ModelWriter> writer_;
  /// The model and the position of a job that starts afresh.
  SavedModel source_;
  Position origin_;
  std::filesystem::file_time_type first_seen_;
  /// Computed only for a save of an earlier release, which hashed all rows of any data.
  std::shared_future<std::map<std::string, std::string>> full_digests_;
  SavedModel first_model_;
  Position first_;
  std::atomic<std::int64_t> saved_step_ = 0;
  std::atomic<Clock::time_point> saved_at_ = Clock::now();
  std::atomic<Timeout> time_to_save_ = Timeout(0);
};

}  // namespace troupe::cli

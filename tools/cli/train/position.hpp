#pragma once

#include <troupe/row_order.hpp>

#include "support/flags.hpp"

namespace troupe::cli {

/// How far a job has come. docs/training.md describes its file.
struct Position {
  static constexpr const char* file_name = "troupe_training.json";

  std::int64_t step = 0;
  /// The rows that have been trained on, over all epochs.
  std::int64_t rows_taken = 0;
  /// The number of rows in the data.
  std::int64_t rows = 0;
  /// Absent if the rows are not shuffled.
  std::optional<std::uint64_t> seed;

  // A file of version 1 has none of the following fields.

  /// A hash of the weights that the first job started from.
  std::string model_sha256;
  /// The results of Dataset::digests and Trainer::random_streams.
  std::map<std::string, std::string> data_sha256;
  std::vector<std::int64_t> random_streams;

  // Version 3 added the following fields.

  Shuffle shuffle = Shuffle::fisher_yates;
  /// The result of Dataset::classes.
  std::vector<std::string> classes;

  RowOrder order() const { return {rows, seed, shuffle}; }
};

std::string text_of(const Position& position);
Position read_position(const std::filesystem::path& path);

}  // namespace troupe::cli

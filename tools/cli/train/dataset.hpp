#pragma once

#include <random>
#include <span>

#include "support/flags.hpp"

namespace troupe::cli {

/// The rows of a signature's inputs, in memory.
class Dataset {
 public:
  /// Reads the files, and converts them to what `signature` takes. Throws unless they are exactly
  /// its inputs, apart from the group's, and have equally many rows.
  Dataset(const Bindings& files, const Signature& signature);

  std::int64_t rows() const { return rows_; }
  /// The SHA-256 of each input's values.
  std::map<std::string, std::string> digests() const;
  NamedTensors slice(std::int64_t first, std::int64_t count) const;
  NamedTensors gather(std::span<const std::int64_t> rows) const;

 private:
  NamedTensors columns_;
  std::int64_t rows_ = 0;
};

/// The endless order in which rows are trained on: epoch after epoch, with no gap between them.
/// Saved jobs refer to it, so it is part of their format.
class RowOrder {
 public:
  /// Without a seed, rows keep their order. With one, each epoch is shuffled anew. The first
  /// `taken` are skipped.
  RowOrder(std::int64_t rows, std::optional<std::uint64_t> seed, std::int64_t taken);

  std::vector<std::int64_t> take(std::int64_t count);

 private:
  void shuffle();

  std::vector<std::int64_t> order_;
  std::size_t next_ = 0;
  std::optional<std::mt19937_64> random_;
};

}  // namespace troupe::cli

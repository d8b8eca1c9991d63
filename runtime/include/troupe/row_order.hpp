#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "troupe/export.hpp"

namespace troupe {

/// How an epoch is shuffled. Saved jobs refer to these orders, so neither may ever change.
enum class Shuffle : std::uint8_t {
  /// Each epoch shuffles a table of the one before. That takes up to 12 bytes for each row.
  fisher_yates,
  /// A permutation that is computed for each row, and takes no memory.
  feistel,
};

/// The endless order in which rows are trained on: epoch after epoch, with no gap between them.
/// Each epoch has each row once. Any thread may use it, and copies are cheap.
class TROUPE_API RowOrder {
 public:
  /// Fisher-Yates for up to 10 million rows, and Feistel for more.
  static Shuffle default_shuffle(std::int64_t rows);

  /// Without a seed, rows keep their order. With one, each epoch is shuffled anew.
  RowOrder(std::int64_t rows, std::optional<std::uint64_t> seed,
           std::optional<Shuffle> shuffle = {});

  /// The `count` rows from `position` on, which counts rows over all epochs. With Fisher-Yates, a
  /// jump takes time for each epoch that it skips, and a long jump back starts at the first.
  std::vector<std::int64_t> rows_at(std::int64_t position, std::int64_t count) const;

 private:
  class Tables;

  std::int64_t rows_;
  std::optional<std::uint64_t> seed_;
  /// Only for Fisher-Yates.
  std::shared_ptr<Tables> tables_;
};

}  // namespace troupe

#pragma once

#include <algorithm>

#include "messages/support/fail.hpp"
#include "troupe/attributes.hpp"

namespace troupe {

/// One level of a ragged tensor's rows, given by where each starts, or by the row of each item.
class RowPartition {
 public:
  static RowPartition of_splits(Ints splits) {
    require(!splits.empty() && splits[0] == 0, "row splits must start with 0");
    require(std::ranges::is_sorted(splits), "the row splits are not sorted");
    const std::int64_t rows = std::ssize(splits) - 1;
    return {std::move(splits), rows, true};
  }

  static RowPartition of_row_ids(Ints ids, std::int64_t rows) {
    require(std::ranges::is_sorted(ids), "the row ids are not sorted");
    require(ids.empty() || (ids.front() >= 0 && ids.back() < rows), "a row id is not in [0, {})",
            rows);
    return {std::move(ids), rows, false};
  }

  std::int64_t rows() const { return rows_; }
  std::int64_t items() const { return has_splits_ ? numbers_.back() : std::ssize(numbers_); }

  /// The first item of `row`, which may be one past the last.
  std::int64_t start(std::int64_t row) const {
    return has_splits_ ? numbers_[row] : std::ranges::lower_bound(numbers_, row) - numbers_.begin();
  }
  std::int64_t length(std::int64_t row) const { return start(row + 1) - start(row); }

  std::int64_t longest() const {
    std::int64_t most = 0;
    if (has_splits_) {
      for (std::int64_t row = 0; row < rows_; ++row) most = std::max(most, length(row));
      return most;
    }
    for (std::int64_t item = 0; item < items(); item += length(numbers_[item])) {
      most = std::max(most, length(numbers_[item]));
    }
    return most;
  }

 private:
  RowPartition(Ints numbers, std::int64_t rows, bool has_splits)
      : numbers_(std::move(numbers)), rows_(rows), has_splits_(has_splits) {}

  Ints numbers_;
  std::int64_t rows_;
  bool has_splits_;
};

}  // namespace troupe

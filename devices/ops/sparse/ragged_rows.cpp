#include "devices/ops/sparse/ragged_rows.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

void require_row_splits(const Ints& splits, std::int64_t values) {
  require(!splits.empty() && splits.front() == 0 && splits.back() == values &&
              std::is_sorted(splits.begin(), splits.end()),
          "the row splits must rise from 0 to the number of values, {}", values);
}

SparseRows::SparseRows(const Ints& splits) {
  const std::int64_t rows = std::ssize(splits) - 1;
  std::int64_t longest = 0;
  indices = Tensor::build(DType::int64, {splits.back(), 2}, [&](void* memory) {
    auto* next = static_cast<std::int64_t*>(memory);
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t length = splits[row + 1] - splits[row];
      longest = std::max(longest, length);
      for (std::int64_t column = 0; column < length; ++column) {
        *next++ = row;
        *next++ = column;
      }
    }
  });
  shape = {rows, longest};
}

}  // namespace troupe

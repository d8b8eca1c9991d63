#include <set>
#include <troupe/row_order.hpp>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

using RowList = std::vector<std::int64_t>;

TEST_CASE("the orders of rows are those that saved jobs refer to") {
  CHECK(RowOrder(7, 3).rows_at(0, 21) ==
        RowList{3, 4, 2, 5, 0, 1, 6, 4, 2, 6, 0, 5, 3, 1, 1, 3, 2, 5, 0, 4, 6});
  CHECK(RowOrder(20'000'000, 3).rows_at(19'999'998, 4) ==
        RowList{11788505, 12525552, 18337971, 1899237});
  CHECK(RowOrder(3, {}).rows_at(2, 5) == RowList{2, 0, 1, 2, 0});
}

TEST_CASE("each epoch has each row once, wherever the order is read") {
  for (const Shuffle shuffle : {Shuffle::fisher_yates, Shuffle::feistel}) {
    for (const std::int64_t rows : {1, 2, 15, 16, 17, 1000}) {
      // More epochs than the order keeps tables for.
      const std::int64_t epochs = rows == 15 ? 4000 : 5;
      const RowList all = RowOrder(rows, 9, shuffle).rows_at(0, rows * epochs);
      const RowOrder order(rows, 9, shuffle);
      CHECK(order.rows_at(0, rows * epochs) == all);
      for (const std::int64_t epoch : RowList{epochs - 2, 0, epochs / 2, 1, epochs - 3}) {
        const auto first = all.begin() + (epoch * rows);
        const std::set<std::int64_t> distinct(first, first + rows);
        CHECK(std::ssize(distinct) == rows);
        CHECK(*distinct.rbegin() == rows - 1);
        CHECK(order.rows_at((epoch * rows) + 1, rows) == RowList(first + 1, first + 1 + rows));
      }
    }
  }
}

TEST_CASE("a batch of the computed order comes from all parts of the data") {
  constexpr std::int64_t rows = 5'000'000'000;
  std::vector<int> tenths(10);
  for (const std::int64_t row : RowOrder(rows, 0).rows_at(rows * 1000, 10'000)) {
    ++tenths.at(row / (rows / 10));
  }
  CHECK(std::ranges::min(tenths) > 880);
  CHECK(RowOrder(rows, 0).rows_at(0, 4) != RowOrder(rows, 1).rows_at(0, 4));
  CHECK(RowOrder(rows, 0).rows_at(0, 4) != RowOrder(rows, 0).rows_at(rows, 4));
}

}  // namespace
}  // namespace troupe::test

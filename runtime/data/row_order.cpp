#include "troupe/row_order.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <span>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// A Feistel network permutes the numbers below a power of four. Applying it until the result is a
/// row permutes the rows, which is known as cycle walking.
class FeistelPermutation {
 public:
  FeistelPermutation(std::uint64_t rows, std::uint64_t seed, std::uint64_t epoch)
      : rows_(rows), half_bits_((std::bit_width(rows) + 1) / 2) {
    std::uint64_t state = mix(mix(seed) + epoch);
    for (std::uint64_t& key : keys_) key = state = mix(state);
  }

  std::int64_t operator()(std::uint64_t index) const {
    index = encrypt(index);
    while (index >= rows_) index = encrypt(index);
    return static_cast<std::int64_t>(index);
  }

 private:
  /// A step of SplitMix64.
  static std::uint64_t mix(std::uint64_t x) {
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  }

  std::uint64_t encrypt(std::uint64_t index) const {
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    std::uint64_t left = index >> half_bits_;
    std::uint64_t right = index & mask;
    for (const std::uint64_t key : keys_) {
      left ^= mix(right ^ key) & mask;
      std::swap(left, right);
    }
    return (left << half_bits_) | right;
  }

  std::uint64_t rows_;
  unsigned half_bits_;
  std::array<std::uint64_t, 6> keys_{};
};

}  // namespace

/// The tables of the latest epochs, so that a job can go back some steps without starting over.
class RowOrder::Tables {
 public:
  Tables(std::int64_t rows, std::uint64_t seed)
      : rows_(rows),
        seed_(seed),
        capacity_(std::max<std::size_t>(
            2, (std::size_t{4} << 20U) / (sizeof(Table) + (rows * sizeof(std::uint32_t))))) {
    require(rows <= UINT32_MAX, "{} rows are too many for a Fisher-Yates shuffle", rows);
  }

  void copy(std::int64_t epoch, std::int64_t first, std::span<std::int64_t> rows) {
    const std::scoped_lock lock(mutex_);
    std::copy_n(table_of(epoch).order.begin() + first, rows.size(), rows.begin());
  }

 private:
  struct Table {
    // std::shuffle differs between standard libraries, and a seed should mean the same everywhere.
    void shuffle() {
      for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random() % i]);
    }

    std::vector<std::uint32_t> order;
    std::mt19937_64 random;
  };

  Table unshuffled() const {
    Table table{std::vector<std::uint32_t>(rows_), std::mt19937_64(seed_)};
    std::iota(table.order.begin(), table.order.end(), 0);
    return table;
  }

  const Table& table_of(std::int64_t epoch) {
    const auto later = tables_.upper_bound(epoch);
    const bool is_earliest = later == tables_.begin();
    std::int64_t reached = is_earliest ? -1 : std::prev(later)->first;
    if (reached == epoch) return std::prev(later)->second;
    Table table = is_earliest ? unshuffled() : std::prev(later)->second;
    for (; reached < epoch; ++reached) table.shuffle();
    if (tables_.size() == capacity_) {
      tables_.erase(later == tables_.end() ? tables_.begin() : std::prev(tables_.end()));
    }
    return tables_.emplace(epoch, std::move(table)).first->second;
  }

  std::int64_t rows_;
  std::uint64_t seed_;
  std::size_t capacity_;
  std::mutex mutex_;
  std::map<std::int64_t, Table> tables_;
};

Shuffle RowOrder::default_shuffle(std::int64_t rows) {
  return rows <= 10'000'000 ? Shuffle::fisher_yates : Shuffle::feistel;
}

RowOrder::RowOrder(std::int64_t rows, std::optional<std::uint64_t> seed,
                   std::optional<Shuffle> shuffle)
    : rows_(rows), seed_(seed) {
  require(rows > 0, "an order needs rows, got {}", rows);
  if (seed && shuffle.value_or(default_shuffle(rows)) == Shuffle::fisher_yates) {
    tables_ = std::make_shared<Tables>(rows, *seed);
  }
}

std::vector<std::int64_t> RowOrder::rows_at(std::int64_t position, std::int64_t count) const {
  require(position >= 0 && count >= 0 && count <= INT64_MAX - position,
          "there are no {} rows at position {}", count, position);
  std::vector<std::int64_t> rows(count);
  for (std::span rest(rows); !rest.empty();) {
    const std::int64_t epoch = position / rows_;
    const std::int64_t first = position % rows_;
    const std::span part = rest.first(std::min<std::int64_t>(std::ssize(rest), rows_ - first));
    std::iota(part.begin(), part.end(), first);
    if (tables_) {
      tables_->copy(epoch, first, part);
    } else if (seed_) {
      std::ranges::transform(part, part.begin(), FeistelPermutation(rows_, *seed_, epoch));
    }
    position += std::ssize(part);
    rest = rest.subspan(part.size());
  }
  return rows;
}

}  // namespace troupe

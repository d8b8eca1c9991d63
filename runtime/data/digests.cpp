#include "runtime/data/digests.hpp"

#include "runtime/data/sha256.hpp"

namespace troupe {
namespace {

constexpr double max_bytes_to_hash = 256 << 20U;

/// Returns the number of bytes in the values.
std::int64_t add_values(Sha256& hash, const Tensor& tensor) {
  if (tensor.dtype() != DType::string) {
    hash.add({static_cast<const char*>(tensor.data()), tensor.byte_size()});
    return static_cast<std::int64_t>(tensor.byte_size());
  }
  std::int64_t bytes = 0;
  for (const std::string& text : tensor.values<std::string>()) {
    hash.add(fmt::format("{}:", text.size()));
    hash.add(text);
    bytes += std::ssize(text);
  }
  return bytes;
}

struct HashedRows {
  Digests digests;
  std::int64_t bytes = 0;
};

/// Hashes `count` evenly spaced rows, from the first to the last.
HashedRows hash_rows(const RowSources& sources, std::int64_t count) {
  HashedRows result;
  for (const auto& source : sources) {
    const std::int64_t last = source->facts().rows - 1;
    const std::int64_t gaps = std::max<std::int64_t>(count - 1, 1);
    const std::int64_t piece = source->rows_per_piece();
    std::map<std::string, Sha256> hashes;
    for (std::int64_t first = 0; first < count; first += piece) {
      std::vector<std::int64_t> rows = row_range(first, std::min(piece, count - first));
      for (std::int64_t& row : rows) row = (last / gaps * row) + (last % gaps * row / gaps);
      for (const auto& [input, values] : source->read(rows, Images::encoded)) {
        result.bytes += add_values(hashes[input], values);
      }
    }
    for (auto& [input, hash] : hashes) result.digests[input] = hash.finish();
  }
  return result;
}

/// 32 MiB of rows, or few if their size is unknown.
std::int64_t sample_size(const RowSources& sources) {
  std::int64_t row_bytes = 1;
  for (const auto& source : sources) {
    for (const DataColumn& column : source->facts().columns) {
      if (column.is_image || column.dtype == DType::string) return 256;
      row_bytes += column.row_bytes();
    }
  }
  return std::clamp<std::int64_t>((32 << 20U) / row_bytes, 16, 4096);
}

}  // namespace

Digests digests_of_all_rows(const RowSources& sources) {
  return hash_rows(sources, sources[0]->facts().rows).digests;
}

Digests quick_digests(const RowSources& sources) {
  const std::int64_t rows = sources[0]->facts().rows;
  const std::int64_t count = std::min(rows, sample_size(sources));
  HashedRows sample = hash_rows(sources, count);
  if (count == rows) return sample.digests;
  const double row_bytes = static_cast<double>(sample.bytes) / static_cast<double>(count);
  if (row_bytes * static_cast<double>(rows) <= max_bytes_to_hash)
    return digests_of_all_rows(sources);
  for (auto& [input, digest] : sample.digests) digest.insert(0, "sampled:");
  return sample.digests;
}

}  // namespace troupe

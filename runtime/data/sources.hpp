#pragma once

#include "runtime/data/row_source.hpp"
#include "troupe/dataset.hpp"

namespace troupe {

struct OpenedSources {
  RowSources sources;
  bool has_pipe = false;
  /// What the arrays have left of DatasetOptions::memory_bytes.
  std::int64_t memory_left = 0;
  /// How many of the first sources are arrays, which hold their rows in memory themselves.
  std::size_t arrays = 0;
};

/// Decides which files feed which of the signature's inputs, and opens them.
OpenedSources open_sources(const std::vector<DataSource>& given, const Signature& signature,
                           const DatasetOptions& options);

}  // namespace troupe

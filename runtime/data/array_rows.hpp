#pragma once

#include "runtime/data/data_files.hpp"
#include "runtime/data/row_source.hpp"

namespace troupe {

/// One input's rows, from .npy, .npz and IDX files. If they fit into `memory_left`, they are read
/// at once and taken from it.
std::unique_ptr<const RowSource> array_rows(const std::vector<Shard>& shards,
                                            const TensorSpec& spec, std::int64_t& memory_left);

}  // namespace troupe

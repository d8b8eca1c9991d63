#pragma once

#include "runtime/data/data_files.hpp"
#include "runtime/data/row_source.hpp"

namespace troupe {

/// An input that TFRecord files are to feed.
struct RecordInput {
  TensorSpec spec;
  /// Without one, the input's own name is used. An empty one stands for the whole record.
  std::optional<std::string> feature;
  /// Whether a string input gets the whole tf.Example if that has no strings of the input's name.
  bool may_take_record = false;
};

/// The first record decides how each feature is decoded, and the sizes that an input leaves open.
std::unique_ptr<const RowSource> example_rows(const std::vector<Shard>& shards,
                                              const std::vector<RecordInput>& inputs, int threads);

}  // namespace troupe

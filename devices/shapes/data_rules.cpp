// Ops whose outputs' sizes depend on data: sets, sparse and ragged tensors, text and files.
#include <ranges>

#include "devices/ops/schema/registry.hpp"
#include "devices/shapes/rules.hpp"

namespace troupe::inference {
namespace {

void where_partly(Context& c) {
  c.set({Ints{unknown, rank_of(c.shape(0))}});
}

void unique_partly(Context& c) {
  const auto axes = c.ints(1);
  const bool has_axis = size_along(c.shape(1), 0) != 0;
  c.set(of_rank(has_axis ? rank_of(c.shape(0)) : 1));
  if (axes) c.output(1).shape = {Ints{size_along(c.shape(0), has_axis ? axes->at(0) : 0)}};
}

/// Sets the indices, values and dense shape of a sparse tensor.
void set_sparse(Context& c, std::int64_t rank, std::int64_t count = unknown) {
  c.set({Ints{count, rank}});
  c.output(1).shape = {Ints{count}};
  c.output(2).shape = {Ints{rank}};
}

void concatenate_sparse(Context& c) {
  const int count = c.input_count() / 3;
  std::int64_t rank = unknown;
  std::int64_t values = 0;
  for (int i = 0; i < count; ++i) {
    const Ints indices = c.dims(i, 2);
    rank = merge_sizes(rank, indices[1]);
    values = add_sizes(values, merge_sizes(indices[0], c.dims(count + i, 1).front()));
  }
  set_sparse(c, rank, values);
}

void edit_distance_partly(Context& c) {
  auto dims = c.ints(2);
  const auto others = c.ints(5);
  if (!dims || !others) return;
  merge_sizes(std::ssize(*dims), std::ssize(*others));
  std::ranges::transform(*dims, *others, dims->begin(), std::ranges::max);
  c.set(axes_before({dims}, -1));
}

/// No channels stand for as many as the file has.
void decode_channels(Context& c) {
  if (size_along(c.output().shape, -1) == 0) c.set(with_size(c.output().shape, -1, unknown));
}

void decode_image_partly(Context& c) {
  if (c.attribute<bool>("expand_animations")) return c.set({});
  decode_channels(c);
}

void decode_padded_partly(Context& c) {
  const auto width = static_cast<std::int64_t>(size_of(c.output().dtype));
  const std::int64_t bytes = c.integer(1).value_or(unknown);
  if (bytes >= 0 && width > 0) c.set(with_size(c.output().shape, -1, bytes / width));
}

void suppress_partly(Context& c) {
  if (!c.attribute<bool>("pad_to_max_output_size")) return;
  for (int i = 0; i + 1 < c.output_count(); ++i) {
    c.output(i).shape = {Ints{c.integer(2).value_or(unknown)}};
  }
}

/// A sparse feature has one more axis than the examples, and a list of such features has two more.
void parse_examples_partly(Context& c) {
  const OpDefinition& op = definition_of(c.op());
  const int batch_rank = rank_of(c.shape(0));
  require(batch_rank <= 1, "the examples must be a scalar or a vector, got shape {}", c.shape(0));
  int end = c.output_count();
  for (const auto& argument : op.outputs | std::views::reverse) {
    const std::string& name = argument.name;
    const int first = op.first_output(c.attributes(), name);
    const std::int64_t rank = add_sizes(batch_rank, name.starts_with("feature_list") ? 2 : 1);
    for (int i = first; i < end; ++i) {
      PartialShape& shape = c.output(i).shape;
      if (name.ends_with("sparse_indices")) shape = {Ints{unknown, rank}};
      if (name.ends_with("sparse_shapes")) shape = {Ints{rank}};
      if (batch_rank == 1 && (name.ends_with("row_splits") || name.ends_with("outer_splits"))) {
        shape = {Ints{add_sizes(size_along(c.shape(0), 0), 1)}};
      }
    }
    end = first;
  }
}

void ragged_range_partly(Context& c) {
  std::int64_t rows = unknown;
  int scalars = 0;
  for (int i = 0; i < 3; ++i) {
    if (rank_of(c.shape(i)) == 0) ++scalars;
    if (rank_of(c.shape(i)) > 0) rows = merge_sizes(rows, c.dims(i, 1).front());
  }
  c.set({Ints{scalars == 3 ? 2 : add_sizes(rows, 1)}});
}

void ragged_gather_partly(Context& c) {
  const PartialShape& values = c.shape(c.input_count() - 2);
  c.output(c.output_count() - 1).shape = with_size(values, 0, unknown);
}

void ragged_to_sparse_partly(Context& c) {
  const PartialShape& values = c.shape(c.input_count() - 1);
  set_sparse(c, add_sizes(rank_of(values), c.input_count() - 1), count_elements(values));
}

/// The requested shape has -1 for the sizes that the ragged tensor decides.
void ragged_to_dense_partly(Context& c) {
  const PartialShape& values = c.shape(1);
  const auto partitions = c.attributes().list<std::string>("row_partition_types");
  const auto ragged_rank =
      std::ssize(partitions) - std::ranges::count(partitions, "FIRST_DIM_SIZE");
  c.set(merge_shapes(c.output().shape, join(of_rank(ragged_rank + 1), axes_from(values, 1))));
}

void restore_partly(Context& c) {
  merge_sizes(size_along(c.shape(1), 0), c.output_count());
}

}  // namespace

RuleRegistrations data_rules() {
  return {
      {"Where", "", where_partly},
      {"Unique", "[S] -> [?], [S]", [](Context& c) { c.dims(0, 1); }},
      {"UniqueWithCounts", "[S] -> [?], [S], [?]"},
      {"UniqueV2 UniqueWithCountsV2", "[*], [?] -> [?]", unique_partly},
      {"ListDiff", "[?], [?] -> [?]"},
      {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", "[n 4], [n], [] -> [?]"},
      {"NonMaxSuppressionWithOverlaps", "[n n], [n], [] -> [?]"},
      {"NonMaxSuppressionV4", "[n 4], [n], [] -> [?], []", suppress_partly},
      {"NonMaxSuppressionV5", "[n 4], [n], [] -> [?], [?], []", suppress_partly},
      {"CTCGreedyDecoder", "[? b ?], [b] -> [? 2], [?], [2], [b 1]"},
      {"CTCBeamSearchDecoder", "[? b ?], [b] -> [? 2], [?], [2], [b @top_paths]"},
      {"ComputeAccidentalHits", "[? ?], [?] -> [?]"},

      {"DecodeJpeg DecodePng DecodeBmp", "[] -> [? ? @channels]", decode_channels},
      {"DecodeAndCropJpeg", "[], [4]<? ? h w> -> [h w @channels]", decode_channels},
      {"DecodeImage", "[] -> [? ? @channels]", decode_image_partly},
      {"DecodeGif", "[] -> [? ? ? 3]"},
      {"ExtractJpegShape", "[] -> [3]"},
      {"DecodeWav", "[] -> [@desired_samples @desired_channels], []"},
      {"DecodeRaw", "[S] -> [S ?]"},
      {"DecodePaddedRaw", "[S] -> [S ?]", decode_padded_partly},
      {"ParseExample", "[b], [?] -> [? 2], [?], [2], [b @dense_shapes]"},
      {"ParseExampleV2", "[B] -> [? ?], [?], [?], [B @dense_shapes], [?]", parse_examples_partly},
      {"ParseSingleExample", "[] -> [? 1], [?], [1], [@dense_shapes]"},
      {"ParseSingleSequenceExample",
       "[] -> [? 1], [?], [1], [@context_dense_shapes], [? 2], [?], [2], "
       "[? @feature_list_dense_shapes]"},
      {"ParseSequenceExample",
       "[b] -> [? 2], [?], [2], [b @context_dense_shapes], [? 3], [?], [3], "
       "[b ? @feature_list_dense_shapes], [b]"},
      {"ParseSequenceExampleV2",
       "[B] -> [? ?], [?], [?], [B @context_dense_shapes], [?], [?], [? ?], [?], [?], "
       "[B ? @feature_list_dense_shapes], [B], [?]",
       parse_examples_partly},
      {"StringSplit StringSplitV2", "[?], [] -> [? 2], [?], [2]"},
      {"StringNGrams", "[?], [n] -> [?], [n]"},
      {"UnicodeDecode UnicodeDecodeWithOffsets", "-> [?]",
       [](Context& c) { c.set({Ints{add_sizes(count_elements(c.shape(0)), 1)}}); }},
      {"ReadFile", "[] -> []"},
      {"RestoreV2", "[], [n], [n]", restore_partly},
      {"MatchingFiles", "-> [?]"},
      {"SerializeTensor StringFormat EncodeJpegVariableQuality ShardedFilename ShardedFilespec "
       "ScalarSummary HistogramSummary ImageSummary AudioSummaryV2 MergeSummary",
       "-> []"},

      {"SparseToDense", "[*], {S} -> [S]"},
      {"SparseTensorDenseAdd", "[*], [*], [*], [S] -> [S]"},
      {"SparseReorder", "[n r], [k], [?] -> [n r], [k]"},
      {"SparseReshape", "[n ?], [?], [r] -> [n r], [r]"},
      {"SparseAdd", "[*], [*], [r] -> [? r], [?], [r]"},
      {"SparseAddGrad", "[*], [a ?], [b ?] -> [a], [b]"},
      {"SparseConcat", "", concatenate_sparse},
      {"EditDistance", "[? ?], [?], [?], [? ?], [?], [?]", edit_distance_partly},
      {"DenseToDenseSetOperation", "",
       [](Context& c) { set_sparse(c, merge_sizes(rank_of(c.shape(0)), rank_of(c.shape(1)))); }},
      {"DenseToSparseSetOperation", "",
       [](Context& c) { set_sparse(c, merge_sizes(rank_of(c.shape(0)), c.dims(3, 1).front())); }},
      {"SparseToSparseSetOperation", "[*], [*], [r], [*], [*], [r] -> [? r], [?], [r]"},
      {"DenseCountSparseOutput", "", [](Context& c) { set_sparse(c, rank_of(c.shape(0))); }},
      {"SparseCountSparseOutput", "[? ?]",
       [](Context& c) { set_sparse(c, std::min<std::int64_t>(size_along(c.shape(0), 1), 2)); }},
      {"RaggedCountSparseOutput", "",
       [](Context& c) { set_sparse(c, add_sizes(rank_of(c.shape(1)), 1)); }},
      {"SparseSlice", "[*], [*], [r] -> [? r], [?], [r]"},
      {"SparseSliceGrad", "[*], [n ?] -> [n]"},
      {"SparseSplit", "[*], [*], [*], [r] -> [? r], [?], [r]"},
      {"SparseSoftmax", "[? ?], [n], [?] -> [n]"},
      {"SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", "[n ?] -> [n]"},
      {"SparseSparseMaximum SparseSparseMinimum", "-> [? ?], [?]"},
      {"SparseFillEmptyRows", "[n ?], [n], [r], [] -> [? r], [?], [?], [n]",
       [](Context& c) { c.output(2).shape = {Ints{size_along(c.shape_value(2), 0)}}; }},
      {"SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", "[n], [?] -> [n], []"},
      {"SparseCross SparseCrossV2 SparseCrossHashed", "-> [? 2], [?], [2]"},
      {"DeserializeSparse DeserializeManySparse", "-> [? ?], [?]"},
      {"SerializeSparse", "[? ?], [?], [?] -> [3]"},
      {"SerializeManySparse", "[? ?], [?], [?] -> [? 3]"},

      {"RaggedRange", "-> [?]", ragged_range_partly},
      {"RaggedGather", "-> [?]", ragged_gather_partly},
      {"RaggedCross", "-> [?]"},
      {"RaggedFillEmptyRows", "[n], [n], [] -> [?], [?], [?], [n]"},
      {"RaggedTensorToSparse", "", ragged_to_sparse_partly},
      {"RaggedTensorToTensor", "(S) -> [S]", ragged_to_dense_partly},
      {"RaggedTensorFromVariant", "-> [?], [*]"},
      {"RaggedTensorToVariantGradient", "[*], [*], (S) -> [S]"},
  };
}

}  // namespace troupe::inference

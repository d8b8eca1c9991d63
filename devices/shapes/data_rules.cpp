// Ops whose outputs' sizes depend on data: sets, sparse and ragged tensors, text and files.
#include "devices/shapes/rules.hpp"

namespace troupe::inference {
namespace {

void where_partly(Context& c) {
  c.set({Ints{unknown, rank_of(c.shape(0))}});
}

void unique_partly(Context& c) {
  const auto axes = c.ints(1);
  if (!axes) return;
  if (axes->empty()) {
    c.set(of_rank(1));
    c.output(1).shape = {c.dims(0, 1)};
  } else if (c.shape(0).dims) {
    c.set(with_size(c.shape(0), axes->front(), unknown));
    c.output(1).shape = {Ints{size_along(c.shape(0), axes->front())}};
  }
}

/// No channels stand for as many as the file has.
void decode_channels(Context& c) {
  if (size_along(c.output().shape, -1) == 0) c.set(of_rank(3));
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

/// The sparse outputs have one more axis than the examples.
void parse_examples_partly(Context& c) {
  const int rank = rank_of(c.shape(0));
  const std::int64_t count = c.attribute<std::int64_t>("num_sparse");
  for (int i = 0; rank >= 0 && i < count; ++i) {
    c.output(i).shape = {Ints{unknown, rank + 1}};
    c.output(static_cast<int>(2 * count) + i).shape = {Ints{rank + 1}};
  }
  const auto ragged = static_cast<int>(c.attributes().list<DType>("ragged_split_types").size());
  const std::int64_t splits = rank == 1 ? add_sizes(size_along(c.shape(0), 0), 1) : unknown;
  for (int i = c.output_count() - ragged; i < c.output_count(); ++i) {
    c.output(i).shape = {Ints{splits}};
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
  const std::int64_t rank = add_sizes(rank_of(values), c.input_count() - 1);
  c.set({Ints{count_elements(values), rank}});
  c.output(1).shape = {Ints{count_elements(values)}};
  c.output(2).shape = {Ints{rank}};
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
      {"Unique", "[n] -> [?], [n]"},
      {"UniqueWithCounts", "[S] -> [?], [S], [?]"},
      {"UniqueV2", "[*], [?]", unique_partly},
      {"UniqueWithCountsV2", "[*], [?] -> [*], [*], [?]", unique_partly},
      {"ListDiff", "[?], [?] -> [?]"},
      {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", "[n 4], [n], [] -> [?]"},
      {"NonMaxSuppressionWithOverlaps", "[n n], [n], [] -> [?]"},
      {"NonMaxSuppressionV4", "[n 4], [n], [] -> [?], []", suppress_partly},
      {"NonMaxSuppressionV5", "[n 4], [n], [] -> [?], [?], []", suppress_partly},
      {"CTCGreedyDecoder", "[? b ?], [b] -> [? 2], [?], [2], [b 1]"},
      {"CTCBeamSearchDecoder", "[? b ?], [b] -> [? 2], [?], [2], [b @top_paths]"},
      {"ComputeAccidentalHits", "[? ?], [?] -> [?]"},

      {"DecodeJpeg DecodeAndCropJpeg DecodePng DecodeBmp", "[] -> [? ? @channels]",
       decode_channels},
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
       "[B ? @feature_list_dense_shapes], [B], [?]"},
      {"StringSplit StringSplitV2", "[?], [] -> [? 2], [?], [2]"},
      {"StringNGrams", "[?], [n] -> [?], [n]"},
      {"UnicodeDecode UnicodeDecodeWithOffsets", "-> [?]"},
      {"ReadFile", "[] -> []"},
      {"RestoreV2", "[], [n], [n]", restore_partly},
      {"MatchingFiles", "-> [?]"},
      {"SerializeTensor StringFormat EncodeJpegVariableQuality ShardedFilename ShardedFilespec "
       "ScalarSummary HistogramSummary ImageSummary AudioSummaryV2 MergeSummary",
       "-> []"},

      {"SparseToDense", "[*], [?]<S> -> [S]",
       [](Context& c) {
         c.set(merge_shapes(c.output().shape, of_rank(size_along(c.shape(1), 0))));
       }},
      {"SparseTensorDenseAdd", "[*], [*], [*], [S] -> [S]"},
      {"SparseReorder", "[n r], [k], [?] -> [n r], [k]"},
      {"SparseReshape", "[n ?], [?], [r] -> [n r], [r]"},
      {"SparseAdd", "[*], [*], [r] -> [? r], [?], [r]"},
      {"SparseAddGrad", "[*], [a ?], [b ?] -> [a], [b]"},
      {"SparseConcat", "[? r] -> [? r], [?], [r]"},
      {"SparseSlice", "[*], [*], [r] -> [? r], [?], [r]"},
      {"SparseSliceGrad", "[*], [n ?] -> [n]"},
      {"SparseSplit", "[*], [*], [*], [r] -> [? r], [?], [r]"},
      {"SparseSoftmax", "[? ?], [n], [?] -> [n]"},
      {"SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", "[n ?] -> [n]"},
      {"SparseSparseMaximum SparseSparseMinimum", "-> [? ?], [?]"},
      {"SparseFillEmptyRows", "[n r], [n], [r], [] -> [? r], [?], [?], [n]",
       [](Context& c) { c.output(2).shape = {Ints{size_along(c.shape_value(2), 0)}}; }},
      {"SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", "[n], [?] -> [n], []"},
      {"SparseCross SparseCrossV2 SparseCrossHashed", "-> [? 2], [?], [2]"},
      {"DeserializeSparse DeserializeManySparse DenseToDenseSetOperation DenseToSparseSetOperation "
       "SparseToSparseSetOperation DenseCountSparseOutput SparseCountSparseOutput "
       "RaggedCountSparseOutput",
       "-> [? ?], [?]"},
      {"SerializeSparse", "[? ?], [?], [?] -> [3]"},
      {"SerializeManySparse", "[? ?], [?], [?] -> [? 3]"},

      {"RaggedRange", "-> [?]", ragged_range_partly},
      {"RaggedGather", "-> [?]", ragged_gather_partly},
      {"RaggedCross", "-> [?]"},
      {"RaggedFillEmptyRows", "[n], [n], []<r> -> [?], [?], [r], [n]"},
      {"RaggedTensorToSparse", "", ragged_to_sparse_partly},
      {"RaggedTensorToTensor", "(S) -> [S]", ragged_to_dense_partly},
      {"RaggedTensorFromVariant", "-> [?], [*]"},
      {"RaggedTensorToVariantGradient", "[*], [*], (S) -> [S]"},
  };
}

}  // namespace troupe::inference

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/string/strings.hpp"
#include "devices/ops/string/unicode_codec.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

Tensors unicode_decode(const Operation& op) {
  const bool has_offsets = op.op() == "UnicodeDecodeWithOffsets";
  UnicodeDecoder decoder(op);
  CodePoints points;
  Ints offsets;
  Ints splits{0};
  for (const std::string& text : op.value(0).values<std::string>()) {
    decoder.decode(text, points, has_offsets ? &offsets : nullptr);
    splits.push_back(std::ssize(points));
  }
  Tensors outputs{index_tensor(splits, op.attributes().get("Tsplits", DType::int64)),
                  Tensor::from(points)};
  if (has_offsets) outputs.push_back(Tensor::from(offsets));
  return outputs;
}

Types encode(const Operation& op) {
  op.require_rank(0, 1);
  op.require_type(0, {DType::int32, op.shape(0)});
  op.require_rank(1, 1);
  op.require_index_dtype(1);
  const std::int64_t rows = op.shape(1)[0] - 1;
  require(rows > 0 || (rows == 0 && op.shape(0)[0] == 0),
          "{} row splits do not hold {} code points", rows + 1, op.shape(0)[0]);
  return {{DType::string, {rows}}};
}

Types script(const Operation& op) {
  op.require_type(0, {DType::int32, op.shape(0)});
  return {op.input(0)};
}

}  // namespace

OpDefinitions unicode_ops() {
  using Names = std::vector<std::string_view>;
  const Names decoding{"input_encoding", "errors", "replacement_char",
                       "replace_control_characters"};
  const Names encoding{"output_encoding", "errors", "replacement_char"};
  Names both = decoding;
  both.emplace_back("output_encoding");
  return {
      {"UnicodeDecode",
       {1, 2},
       Family::data_dependent,
       unicode_decode,
       decoding,
       {{"row_splits"}, {"char_values"}}},
      {"UnicodeDecodeWithOffsets",
       {1, 3},
       Family::data_dependent,
       unicode_decode,
       decoding,
       {"row_splits", "char_values", "char_to_byte_starts"}},
      {"UnicodeEncode", {2}, Family::own_kernel, encode, encoding},
      {"UnicodeScript", {1}, Family::own_kernel, script},
      {"UnicodeTranscode", {1}, Family::own_kernel, per_string<DType::string>, both},
  };
}

}  // namespace troupe

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/string/strings.hpp"
#include "devices/ops/string/unicode_codec.hpp"
#include "messages/support/fail.hpp"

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
  Tensors outputs{index_tensor(splits, op.attribute<DType>("Tsplits")), Tensor::from(points)};
  if (has_offsets) outputs.push_back(Tensor::from(offsets));
  return outputs;
}

Types encode(const Operation& op) {
  op.require_rank(0, 1);
  op.require_rank(1, 1);
  const std::int64_t rows = op.shape(1)[0] - 1;
  require(rows > 0 || (rows == 0 && op.shape(0)[0] == 0),
          "{} row splits do not hold {} code points", rows + 1, op.shape(0)[0]);
  return {{DType::string, {rows}}};
}

Types script(const Operation& op) {
  return {op.input(0)};
}

}  // namespace

OpRegistrations unicode_ops() {
  const std::string policy =
      ", errors in 'strict'|'replace'|'ignore' = 'replace', replacement_char = 65533, "
      "replace_control_characters = false";
  return {
      {"UnicodeDecode(input: string) -> row_splits: Tsplits, char_values: int32; "
       "Tsplits in index = int64, input_encoding: string" +
           policy,
       unicode_decode},
      {"UnicodeDecodeWithOffsets(input: string) -> row_splits: Tsplits, char_values: int32, "
       "char_to_byte_starts: int64; Tsplits in index = int64, input_encoding: string" +
           policy,
       unicode_decode},
      {"UnicodeEncode(input_values: int32, input_splits: Tsplits) -> output: string; "
       "Tsplits in index = int64, errors in 'ignore'|'replace'|'strict' = 'replace', "
       "output_encoding in 'UTF-8'|'UTF-16-BE'|'UTF-32-BE', replacement_char = 65533",
       encode},
      {"UnicodeScript(input: int32) -> output: int32", script},
      {"UnicodeTranscode(input: string) -> output: string; "
       "input_encoding: string, output_encoding in 'UTF-8'|'UTF-16-BE'|'UTF-32-BE'" +
           policy,
       per_string<DType::string>},
  };
}

}  // namespace troupe

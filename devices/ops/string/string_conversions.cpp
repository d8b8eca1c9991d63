#include "devices/ops/string/string_conversions.hpp"

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/string/strings.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

int count_of_digits(const Operation& op, std::string_view name) {
  const auto count = op.attribute<std::int64_t>(name);
  require(count <= PrintFormat::max_digits, "{} must be at most {}, got {}", name,
          PrintFormat::max_digits, count);
  return static_cast<int>(std::max<std::int64_t>(count, -1));
}

Types as_string(const Operation& op) {
  const PrintFormat checked(op);
  return {{DType::string, op.shape(0)}};
}

Types string_format(const Operation& op) {
  template_pieces(op);
  return {{DType::string}};
}

Types string_to_number(const Operation& op) {
  return {{op.attribute<DType>("out_type"), op.shape(0)}};
}

/// The bytes of each string as numbers, along a new last axis. Each is cut or padded to `length`.
Tensor numbers_in(const Operation& op, std::int64_t length) {
  const auto records = op.value(0).values<std::string>();
  const DType dtype = op.attributes().get<DType>("out_type");
  const auto size = static_cast<std::int64_t>(size_of(dtype));
  require(length % size == 0, "{} bytes are no whole number of {} values", length, dtype);
  Shape shape = op.shape(0);
  shape.push_back(length / size);
  return Tensor::build(dtype, shape, [&](void* memory) {
    auto* const bytes = static_cast<char*>(memory);
    char* end = bytes;
    for (const std::string& record : records) {
      std::fill(end + record.copy(end, length), end + length, '\0');
      end += length;
    }
    if (dtype == DType::boolean) std::transform(bytes, end, bytes, [](char x) { return x != 0; });
    if (op.attribute<bool>("little_endian")) return;
    const std::int64_t word = is_complex(dtype) ? size / 2 : size;
    for (char* next = bytes; next != end; next += word) std::reverse(next, next + word);
  });
}

Tensors decode_raw(const Operation& op) {
  const auto records = op.value(0).values<std::string>();
  for (const std::string& record : records) {
    require(record.size() == records[0].size(), "string {} has {} bytes, but the first has {}",
            &record - records.data(), record.size(), records[0].size());
  }
  return {numbers_in(op, records.empty() ? 0 : std::ssize(records[0]))};
}

Tensors decode_padded_raw(const Operation& op) {
  op.require_type(1, {DType::int32});
  require(op.integer(1) > 0, "fixed_length must be positive, got {}", op.integer(1));
  return {numbers_in(op, op.integer(1))};
}

}  // namespace

PrintFormat::PrintFormat(const Operation& op)
    : flag(op.attribute<std::string>("fill")),
      width(std::max(count_of_digits(op, "width"), 0)),
      precision(count_of_digits(op, "precision")) {
  const bool scientific = op.attribute<bool>("scientific");
  const bool shortest = op.attribute<bool>("shortest");
  require(!scientific || !shortest, "scientific and shortest exclude each other");
  if (scientific) notation = 'e';
  if (shortest) notation = 'g';
  const bool is_whole = is_integer(op.dtype(0)) || op.dtype(0) == DType::boolean;
  require(!is_whole || (notation == 'f' && precision < 0), "{} has no precision and no notation",
          op.dtype(0));
  require(flag.size() <= 1 && flag.find_first_not_of(" +-0#") == std::string::npos,
          "fill must be empty or one of ' +-0#', got '{}'", flag);
}

std::vector<std::string> template_pieces(const Operation& op) {
  const auto text = op.attribute<std::string>("template");
  const auto placeholder = op.attribute<std::string>("placeholder");
  // An empty placeholder stands between any two bytes.
  const std::size_t shortest_piece = placeholder.empty() ? 1 : 0;
  std::vector<std::string> pieces;
  for (std::size_t start = 0;;) {
    const std::size_t end = text.find(placeholder, start + shortest_piece);
    pieces.push_back(text.substr(start, end - start));
    if (end >= text.size()) break;
    start = end + placeholder.size();
  }
  require(std::ssize(pieces) == op.input_count() + 1,
          "the template has {} placeholders for {} inputs", pieces.size() - 1, op.input_count());
  return pieces;
}

OpRegistrations string_conversion_ops() {
  return {
      {"AsString(input: T) -> output: string; T in numbers|bool|string, precision = -1, "
       "scientific, shortest: bool = false, width = -1, fill = ''",
       as_string},
      {"DecodeBase64(input: string) -> output: string", per_string<DType::string>},
      {"EncodeBase64(input: string) -> output: string; pad = false", per_string<DType::string>},
      {"DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> output: out_type; "
       "out_type in numbers|bool, little_endian = true",
       decode_padded_raw},
      {"DecodeRaw(bytes: string) -> output: out_type; "
       "out_type in numbers|bool, little_endian = true",
       decode_raw},
      {"StringFormat(inputs: T...) -> output: string; "
       "template = '%s', placeholder = '%s', summarize = 3",
       string_format},
      {"StringToNumber(string_tensor: string) -> output: out_type; "
       "out_type in float32|float64|index|uint32|uint64 = float32",
       string_to_number},
  };
}

}  // namespace troupe

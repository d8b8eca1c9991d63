// The keys and values of a table, from the text of a vocabulary file.
#include <charconv>

#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Lines = std::vector<std::string>;

// What an index may stand for, other than a column.
constexpr std::int64_t line_number = -1;
constexpr std::int64_t whole_line = -2;

/// The first `limit` lines, or all for -1, without their ends.
Lines lines_of(std::string_view text, std::int64_t limit) {
  Lines lines;
  while (!text.empty() && std::ssize(lines) != limit) {
    const std::size_t end = text.find('\n');
    std::string line(text.substr(0, end));
    if (line.ends_with('\r')) line.pop_back();
    if (end == std::string_view::npos && line.empty()) break;
    require(!line.empty(), "line {} of the vocabulary is empty", lines.size() + 1);
    lines.push_back(std::move(line));
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
  require(limit == -1 || std::ssize(lines) == limit,
          "vocab_size is {}, but the vocabulary has {} lines", limit, lines.size());
  if (lines.empty()) fail(Code::out_of_range, "the vocabulary has no lines");
  return lines;
}

std::string_view field_of(std::string_view line, std::int64_t column, char delimiter) {
  if (column == whole_line) return line;
  std::size_t start = 0;
  for (std::int64_t i = 0; i < column; ++i) {
    start = line.find(delimiter, start) + 1;
    require(start > 0, "the line '{}' has no column {}", line, column);
  }
  return line.substr(start, line.find(delimiter, start) - start);
}

template <class T>
T parse(std::string_view field) {
  constexpr std::string_view blanks = " \t\v\f";
  std::string_view digits = field.substr(0, field.find_last_not_of(blanks) + 1);
  digits.remove_prefix(std::min(digits.find_first_not_of(blanks), digits.size()));
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  T number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  require(error == std::errc() && end == digits.end(), "'{}' is not a valid {}", field,
          dtype_of<T>());
  return number;
}

Tensor column_of(const Lines& lines, const Attributes& attributes, const std::string& part) {
  const auto index = attributes.get<std::int64_t>(part + "_index");
  const auto dtype = attributes.get<DType>(part + "_dtype");
  const auto offset = static_cast<std::uint64_t>(attributes.get<std::int64_t>("offset"));
  const auto& delimiter = attributes.get<std::string>("delimiter");
  require(delimiter.size() == 1, "the delimiter must be one character, not '{}'", delimiter);
  const bool is_real = dtype == DType::float32 || dtype == DType::float64;
  require(index >= 0 || (index == line_number && dtype == DType::int64) ||
              (index == whole_line && !is_real),
          "a {} of {} cannot have the index {}", part, dtype, index);

  const auto collect = [&](auto convert) {
    std::vector<decltype(convert(std::string_view()))> values;
    values.reserve(lines.size());
    for (const std::string& line : lines) {
      values.push_back(convert(field_of(line, index, delimiter[0])));
    }
    return Tensor::from(values);
  };
  if (index == line_number) {
    return collect([next = offset](std::string_view) mutable { return std::int64_t(next++); });
  }
  switch (dtype) {
    case DType::string: return collect([](std::string_view field) { return std::string(field); });
    case DType::int64: return collect(parse<std::int64_t>);
    case DType::float32: return collect(parse<float>);
    case DType::float64: return collect(parse<double>);
    case DType::int32:
      // TensorFlow adds the offset to these, though not to numbers of 64 bits.
      return collect([&](std::string_view field) {
        return static_cast<std::int32_t>(parse<std::int32_t>(field) + offset);
      });
    default: fail(Code::invalid_argument, "a {} of {} cannot be read from text", part, dtype);
  }
}

Tensors text_columns(const Operation& op) {
  op.require_type(0, {DType::string});
  const auto limit = op.attributes().get<std::int64_t>("vocab_size");
  require(limit >= -1, "vocab_size cannot be {}", limit);
  const Lines lines = lines_of(op.value(0).values<std::string>()[0], limit);
  return {column_of(lines, op.attributes(), "key"), column_of(lines, op.attributes(), "value")};
}

}  // namespace

OpRegistrations table_text_ops() {
  return {
      {"_TextColumns(text: string) -> keys: key_dtype, values: value_dtype", text_columns},
  };
}

}  // namespace troupe

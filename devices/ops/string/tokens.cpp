#include "devices/ops/schema/registry.hpp"
#include "devices/ops/sparse/ragged_rows.hpp"
#include "devices/ops/string/strings.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Tokens = std::vector<std::string_view>;

constexpr std::size_t nowhere = std::string_view::npos;
// The text of a padded row grows with the square of this.
constexpr std::int64_t max_ngram_padding = 1024;

/// Calls `split(text, separator, tokens)` for each string, and gives the tokens as a sparse matrix.
template <class Split>
Tensors split_each(const Operation& op, const Split& split) {
  op.require_rank(0, 1);
  const std::string_view separator = string_value(op, 1);
  Tokens tokens;
  Ints splits{0};
  for (const std::string& text : op.value(0).values<std::string>()) {
    split(text, separator, tokens);
    splits.push_back(std::ssize(tokens));
  }
  const SparseRows rows(splits);
  const auto fill = [&](void* to) { std::ranges::copy(tokens, static_cast<std::string*>(to)); };
  return {rows.indices, Tensor::build(DType::string, {splits.back()}, fill), rows.shape};
}

/// Splits at each byte that occurs in the separator. If that is empty, each byte is a token.
Tensors string_split(const Operation& op) {
  const bool skips_empty = op.attribute<bool>("skip_empty");
  return split_each(op, [&](std::string_view text, std::string_view separators, Tokens& tokens) {
    if (separators.empty() || text.empty()) {
      for (const char& byte : text) tokens.emplace_back(&byte, 1);
      return;
    }
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
      if (end > start || !skips_empty) tokens.push_back(text.substr(start, end - start));
      start = end + 1;
    }
  });
}

/// Splits at runs of white space. What is left after `limit` words is a token, even if empty.
void split_words(std::string_view text, std::uint64_t limit, Tokens& tokens) {
  for (;; --limit) {
    text.remove_prefix(std::min(text.find_first_not_of(ascii_spaces), text.size()));
    if (limit == 0) return tokens.push_back(text);
    if (text.empty()) return;
    tokens.push_back(text.substr(0, text.find_first_of(ascii_spaces)));
    text.remove_prefix(tokens.back().size());
  }
}

/// Splits at each occurrence of the whole separator, as Python does.
Tensors string_split_v2(const Operation& op) {
  // A negative limit wraps around to one that is never reached.
  const auto limit = static_cast<std::uint64_t>(op.attribute<std::int64_t>("maxsplit"));
  return split_each(op, [&](std::string_view text, std::string_view separator, Tokens& tokens) {
    if (separator.empty() && limit > 0) return split_words(text, limit, tokens);
    for (std::uint64_t done = 0; done < limit; ++done) {
      const std::size_t end = text.find(separator);
      if (end == nowhere) break;
      tokens.push_back(text.substr(0, end));
      text.remove_prefix(end + separator.size());
    }
    tokens.push_back(text);
  });
}

class NGrams {
 public:
  using Row = std::span<const std::string>;

  explicit NGrams(const Attributes& attributes)
      : separator_(attributes.get<std::string>("separator")),
        left_pad_(attributes.get<std::string>("left_pad")),
        right_pad_(attributes.get<std::string>("right_pad")),
        widths_(attributes.list<std::int64_t>("ngram_widths")),
        pad_width_(attributes.get<std::int64_t>("pad_width")),
        keeps_short_rows_(attributes.get<bool>("preserve_short_sequences")) {
    for (const std::int64_t width : widths_) {
      require(width > 0, "an n-gram's width must be positive, got {}", width);
    }
  }

  void add(Row row, std::vector<std::string>& ngrams) const {
    const std::size_t before = ngrams.size();
    for (const std::int64_t width : widths_) {
      // Padding alone makes no n-gram of a row that has tokens.
      const std::int64_t pad =
          checked(pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1));
      for (std::int64_t first = -pad; width <= std::ssize(row) + pad - first; ++first) {
        ngrams.push_back(join(row, first, first + width));
      }
    }
    if (keeps_short_rows_ && !row.empty() && ngrams.size() == before) {
      const std::int64_t pad = checked(pad_width_);
      ngrams.push_back(join(row, -pad, std::ssize(row) + pad));
    }
  }

 private:
  static std::int64_t checked(std::int64_t pad) {
    require(pad >= 0 && pad <= max_ngram_padding, "a padding of {} tokens is not in [0, {}]", pad,
            max_ngram_padding);
    return pad;
  }

  /// Positions outside the row are padding.
  std::string join(Row row, std::int64_t first, std::int64_t last) const {
    std::string ngram;
    for (std::int64_t i = first; i < last; ++i) {
      if (i > first) ngram += separator_;
      if (i < 0) {
        ngram += left_pad_;
      } else {
        ngram += i < std::ssize(row) ? row[i] : right_pad_;
      }
    }
    return ngram;
  }

  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
  std::span<const std::int64_t> widths_;
  std::int64_t pad_width_;
  bool keeps_short_rows_;
};

Tensors string_ngrams(const Operation& op) {
  const NGrams builder(op.attributes());
  const auto tokens = op.value(0).values<std::string>();
  const Ints splits = op.ints(1);
  if (!splits.empty() || !tokens.empty()) require_row_splits(splits, std::ssize(tokens));
  // Without any tokens, TensorFlow pads no rows.
  if (tokens.empty()) return {op.value(0), op.value(1)};

  std::vector<std::string> ngrams;
  Ints ngram_splits{0};
  for (std::size_t row = 0; row + 1 < splits.size(); ++row) {
    builder.add(tokens.subspan(splits[row], splits[row + 1] - splits[row]), ngrams);
    ngram_splits.push_back(std::ssize(ngrams));
  }
  const auto fill = [&](void* to) { std::ranges::move(ngrams, static_cast<std::string*>(to)); };
  return {Tensor::build(DType::string, {std::ssize(ngrams)}, fill),
          index_tensor(ngram_splits, op.dtype(1), op.shape(1))};
}

}  // namespace

OpRegistrations token_ops() {
  return {
      {"StringSplit(input, delimiter: string) -> indices: int64, values: string, shape: int64; "
       "skip_empty = true",
       string_split},
      {"StringSplitV2(input, sep: string) -> indices: int64, values: string, shape: int64; "
       "maxsplit = -1",
       string_split_v2},
      {"StringNGrams(data: string, data_splits: Tsplits) -> ngrams: string, "
       "ngrams_splits: Tsplits; Tsplits in index = int64, separator: string, "
       "ngram_widths: list(int), left_pad, right_pad: string, pad_width: int, "
       "preserve_short_sequences: bool",
       string_ngrams},
  };
}

}  // namespace troupe

#include "shell/syntax/diagnostic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace troupe::cli::shell {
namespace {

constexpr std::size_t max_compared = 64;
constexpr std::size_t max_suggested = 3;
constexpr std::size_t max_listed = 12;

/// The Damerau-Levenshtein distance: insertions, deletions, substitutions and adjacent swaps.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> last = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> before_last = std::exchange(last, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
  }
  return row.back();
}

/// Normalises a name, so that `top_k` and `TopKV2` are equal.
std::string stem(std::string_view name) {
  std::string text = lower_case(name.substr(0, max_compared));
  std::erase(text, '_');
  if (text.size() > 3 && (text.ends_with("v2") || text.ends_with("v3"))) {
    text.resize(text.size() - 2);
  }
  return text;
}

Words nearest(std::string_view name, const Words& known) {
  const std::string wanted = stem(name);
  std::size_t least = wanted.size() / 3;
  Words found;
  for (const std::string& each : known) {
    const std::size_t distance = edit_distance(wanted, stem(each));
    if (distance > least) continue;
    if (std::exchange(least, distance) > distance) found.clear();
    if (found.size() < max_suggested) found.push_back(each);
  }
  return found;
}

}  // namespace

void refuse(Span span, const std::string& message, const std::string& hint) {
  throw Diagnostic({Code::invalid_argument, message}, span, hint);
}

void refuse_unknown(Span span, std::string_view kind, std::string_view name, const Words& known,
                    const std::string& advice) {
  std::string hint = advice;
  if (const Words near = nearest(name, known); !near.empty()) {
    hint = fmt::format("did you mean {}?", joined(near, " or "));
  } else if (!known.empty() && known.size() <= max_listed) {
    hint = "choose from " + joined(known);
  }
  throw Diagnostic({Code::not_found, fmt::format("there is no {} '{}'", kind, name)}, span, hint);
}

std::string joined(const Words& words, std::string_view between) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += between;
    text += word;
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const unsigned char each : text) lower += static_cast<char>(std::tolower(each));
  return lower;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace troupe::cli::shell

#include "shell/syntax/splitter.hpp"

#include <utility>

namespace troupe::cli::shell {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
// Text that is copied from a web page has these in the place of spaces.
constexpr std::string_view no_break_space = "\xC2\xA0";

}  // namespace

std::vector<Source> Splitter::take(std::string_view line) {
  ++line_;
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  std::vector<Source> ended;
  const auto end_statement = [&] {
    if (auto source = finish()) ended.push_back(std::move(*source));
  };
  for (std::size_t length = 0; !line.empty() && line[0] != '#'; line.remove_prefix(length)) {
    const char first = line[0];
    length = line.starts_with(no_break_space) ? no_break_space.size() : 1;
    if (first == '"' || first == '\'') length = quoted_length(line).value_or(line.size());
    if (std::string_view("([").find(first) != std::string_view::npos) ++depth_;
    if (std::string_view(")]").find(first) != std::string_view::npos && depth_ > 0) --depth_;
    const bool is_blank = first == '\t' || line.starts_with(no_break_space);
    if (first == ';' && depth_ == 0) {
      end_statement();
    } else {
      append(is_blank ? " " : line.substr(0, length));
    }
  }
  if (depth_ > 0 && next_.text.size() <= max_bytes) {
    next_.text += '\n';
    return ended;
  }
  end_statement();
  return ended;
}

std::optional<Source> Splitter::finish() {
  depth_ = 0;
  next_.text.erase(next_.text.find_last_not_of(" \n") + 1);
  if (next_.text.empty()) return {};
  return Source{std::exchange(next_.text, {}), next_.file, next_.line};
}

void Splitter::append(std::string_view text) {
  if (next_.text.empty() && text == " ") return;
  if (next_.text.empty()) next_.line = line_;
  next_.text += text;
}

std::optional<std::size_t> quoted_length(std::string_view text) {
  for (std::size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == text[0]) return i + 1;
    if (text[i] == '\\') ++i;
  }
  return {};
}

}  // namespace troupe::cli::shell

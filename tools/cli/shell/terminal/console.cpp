#include "shell/terminal/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unicode/uchar.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <tuple>

#include "support/printable.hpp"

namespace troupe::cli::shell {
namespace {

constexpr std::array<std::string_view, 6> style_codes{"", "1", "2", "1;31", "33", "36"};
constexpr std::size_t default_width = 80;
constexpr std::size_t max_message_bytes = 4000;
/// How much of a long line is shown before an error's position, and how much after it.
constexpr std::size_t excerpt_bytes = 70;

void write(std::FILE* stream, std::span<const StyledText> pieces) {
  const bool is_coloured = has_colour(fileno(stream));
  std::string line;
  for (const auto& [text, style] : pieces) {
    const std::string_view code = is_coloured ? style_codes.at(static_cast<int>(style)) : "";
    line +=
        code.empty() ? printable(text) : fmt::format("\x1b[{}m{}\x1b[0m", code, printable(text));
  }
  std::ignore = std::fputs((line + '\n').c_str(), stream);
}

/// The columns that `text` takes when it is printed.
std::size_t width_of(std::string_view text) {
  const std::string shown = printable(text);
  std::size_t width = 0;
  for (std::size_t next = 0; next < shown.size();) {
    UChar32 character = 0;
    U8_NEXT_UNSAFE(shown, next, character);
    const int kind = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);
    if (u_charType(character) == U_NON_SPACING_MARK) continue;
    width += kind == U_EA_WIDE || kind == U_EA_FULLWIDTH ? 2 : 1;
  }
  return width;
}

std::string padded(const std::string& text, std::size_t width) {
  return text + std::string(width - width_of(text), ' ');
}

/// `position`, or the start of the character that it is within.
std::size_t whole(std::string_view text, std::size_t position) {
  position = std::min(position, text.size());
  while (position > 0 && position < text.size() && U8_IS_TRAIL(text[position])) --position;
  return position;
}

std::string cut(std::string_view text, std::size_t bytes) {
  return std::string(text.substr(0, whole(text, bytes))) + (text.size() > bytes ? "..." : "");
}

void print_rows(const std::vector<Words>& rows, bool has_heading) {
  std::vector<std::size_t> widths;
  for (const Words& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (Words row : rows) {
    while (!row.empty() && row.back().empty()) row.pop_back();
    std::vector<StyledText> pieces;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool stands_out = has_heading ? row[0] == rows[0][0] : i == 0;
      pieces.push_back({i + 1 < row.size() ? padded(row[i], widths[i] + 2) : row[i],
                        stands_out ? Style::bold : Style::plain});
    }
    write(stdout, pieces);
  }
}

void point_at(const Source& source, Span span) {
  const std::string_view text = source.text;
  const std::string_view earlier = text.substr(0, span.begin);
  const std::string_view before = earlier.substr(earlier.rfind('\n') + 1);
  std::string_view after = text.substr(earlier.size());
  after = after.substr(0, after.find('\n'));
  std::string lead = "  ";
  if (!source.file.empty()) {
    lead += fmt::format("{}:{}: ", source.file, source.line + std::ranges::count(earlier, '\n'));
  }
  if (before.size() > excerpt_bytes) {
    lead += "..." + std::string(before.substr(whole(before, before.size() - excerpt_bytes)));
  } else {
    lead += before;
  }
  const std::size_t marked =
      width_of(after.substr(0, whole(after, std::min(span.end - span.begin, excerpt_bytes))));
  print_to_stderr({{lead + cut(after, excerpt_bytes)}});
  print_to_stderr({{std::string(width_of(lead), ' ')},
                   {"^" + std::string(marked > 0 ? marked - 1 : 0, '~'), Style::red}});
}

}  // namespace

void print(std::initializer_list<StyledText> pieces) {
  write(stdout, pieces);
}

void print(const std::string& text) {
  print({StyledText{text}});
}

void print_to_stderr(std::initializer_list<StyledText> pieces) {
  // Keeps the order where both go to one file.
  std::ignore = std::fflush(stdout);
  write(stderr, pieces);
}

void print_table(const std::vector<Words>& rows) {
  print_rows(rows, true);
}

void print_list(const std::vector<Words>& rows) {
  print_rows(rows, false);
}

void print_columns(const Words& words) {
  winsize window{};
  const bool has_size = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  std::size_t widest = 0;
  for (const std::string& word : words) widest = std::max(widest, width_of(word));
  const std::size_t columns =
      std::max<std::size_t>((has_size ? window.ws_col : default_width) / (widest + 2), 1);
  const std::size_t lines = (words.size() + columns - 1) / columns;
  for (std::size_t line = 0; line < lines; ++line) {
    std::string text;
    for (std::size_t i = line; i < words.size(); i += lines) {
      text += i + lines < words.size() ? padded(words[i], widest + 2) : words[i];
    }
    print(text);
  }
}

void report(const Error& error, const Source& source) {
  print_to_stderr({{"error:", Style::red}, {" " + cut(error.what(), max_message_bytes)}});
  const auto* diagnostic = dynamic_cast<const Diagnostic*>(&error);
  if (diagnostic == nullptr) return;
  if (!source.text.empty()) point_at(source, diagnostic->span);
  if (!diagnostic->hint.empty()) {
    print_to_stderr({{"hint:", Style::cyan}, {" " + cut(diagnostic->hint, max_message_bytes)}});
  }
}

void clear_screen() {
  std::ignore = std::fputs("\x1b[H\x1b[J", stdout);
}

bool has_colour(int descriptor) {
  const char* refusal = secure_getenv("NO_COLOR");
  const char* terminal = secure_getenv("TERM");
  return (refusal == nullptr || *refusal == '\0') && terminal != nullptr &&
         std::string_view(terminal) != "dumb" && isatty(descriptor) == 1;
}

std::string time_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string abridged(std::string_view text) {
  std::string line;
  for (const char each : cut(text, excerpt_bytes)) {
    const bool is_blank = each == ' ' || each == '\n';
    if (!is_blank || !line.ends_with(' ')) line += is_blank ? ' ' : each;
  }
  return line;
}

}  // namespace troupe::cli::shell

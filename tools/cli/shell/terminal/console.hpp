#pragma once

#include <initializer_list>

#include "shell/syntax/diagnostic.hpp"
#include "shell/syntax/splitter.hpp"

// All that the shell prints. Any text is made printable first, and only a terminal gets colours.
namespace troupe::cli::shell {

enum class Style { plain, bold, dim, red, yellow, cyan };

struct StyledText {
  std::string text;
  Style style = Style::plain;
};

/// Prints one line to stdout.
void print(std::initializer_list<StyledText> pieces);
void print(const std::string& text);
/// Prints one line to stderr, from any thread.
void print_to_stderr(std::initializer_list<StyledText> pieces);

/// Prints aligned columns. A table's first row is its heading, and a list's first column is bold.
void print_table(const std::vector<Words>& rows);
void print_list(const std::vector<Words>& rows);
/// Prints as many words on each line as the terminal has room for.
void print_columns(const Words& words);

/// Prints the error, and for a Diagnostic its line of `source`, a caret and its hint.
void report(const Error& error, const Source& source);

/// Only for a terminal.
void clear_screen();
bool has_colour(int descriptor);
/// As in "1.25 ms".
std::string time_text(double seconds);
/// `text` on one line, and cut to fit a table.
std::string abridged(std::string_view text);

}  // namespace troupe::cli::shell

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::cli::shell {

/// One statement or command, without its comments.
struct Source {
  std::string text;
  /// The script and the line that it starts on. What was typed has no file.
  std::string file;
  int line = 0;
};

/// Cuts lines into statements, which end at a semicolon or with their line, but not within
/// brackets.
class Splitter {
 public:
  static constexpr std::size_t max_bytes = 1 << 20;

  explicit Splitter(std::string file = {}) : next_{.file = std::move(file)} {}

  /// Returns the statements that this line completes. A statement beyond `max_bytes` ends early, so
  /// that its reader can refuse it.
  std::vector<Source> take(std::string_view line);
  /// What the input has left unfinished.
  std::optional<Source> finish();
  bool is_within_brackets() const { return depth_ > 0; }

 private:
  void append(std::string_view text);

  Source next_;
  int line_ = 0;
  int depth_ = 0;
};

/// The length of the quoted string that `text` starts with. Nothing if its line ends first.
std::optional<std::size_t> quoted_length(std::string_view text);

}  // namespace troupe::cli::shell

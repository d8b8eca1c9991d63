#pragma once

#include <optional>
#include <string>

#include "shell/terminal/signals.hpp"

namespace troupe::cli::shell {

/// Reads a script or a pipe line by line, however its lines end.
class LineReader {
 public:
  /// "-" is standard input.
  LineReader(const std::string& file, Signals& signals);
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  /// Returns nothing at the end. Throws for a line that is too long, and after Ctrl-C.
  std::optional<std::string> next();

 private:
  bool fill();

  std::string file_;
  Signals* signals_;
  int descriptor_;
  std::string buffer_;
  std::size_t position_ = 0;
  bool follows_return_ = false;
};

}  // namespace troupe::cli::shell

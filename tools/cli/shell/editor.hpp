#pragma once

#include <histedit.h>

#include <functional>
#include <memory>

#include "shell/completion.hpp"
#include "shell/terminal/signals.hpp"

namespace troupe::cli::shell {

/// Reads lines from the terminal, with editing, history and completion.
class Editor {
 public:
  using Completer = std::function<Completion(std::string_view)>;

  Editor(Signals& signals, Completer completer);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;

  /// Returns nothing after Ctrl-D or Ctrl-C, which `signals` tells apart.
  std::optional<std::string> read(const std::string& prompt);

 private:
  using HistoryPtr = std::unique_ptr<History, void (*)(History*)>;

  static Editor& of(EditLine* line);
  static HistoryPtr load_history();
  void remember(const std::string& line);
  int read_character(wchar_t& character);
  unsigned char complete();

  Signals* signals_;
  Completer completer_;
  std::string prompt_;
  HistoryPtr history_;
  std::unique_ptr<EditLine, void (*)(EditLine*)> line_;
};

}  // namespace troupe::cli::shell

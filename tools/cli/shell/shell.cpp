// Where the shell's statements come from, and what follows an error.

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "shell/editor.hpp"
#include "shell/language/interpreter.hpp"
#include "shell/terminal/console.hpp"
#include "shell/terminal/line_reader.hpp"

namespace troupe::cli::shell {
namespace {

class Shell {
 public:
  explicit Shell(const ShellFlags& flags) : session_(flags) {}
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;

  /// This method and those below return false once they have reported an error.
  bool run_all(const ShellFlags& flags) {
    return attempt({},
                   [&] {
                     const std::stop_callback forward(
                         signals_.interrupt(), [stop = session_.stop] { stop.request_stop(); });
                     for (const std::string& address : flags.connect) session_.connect(address);
                   }) &&
           run_input(flags);
  }

 private:
  bool run_input(const ShellFlags& flags) {
    const bool reads_input = flags.commands.empty() && flags.script.empty();
    if (reads_input && isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1)
      return run_interactively();
    // The script is opened first, so that a missing one fails before the commands run.
    std::optional<LineReader> script;
    const std::string file = reads_input ? "-" : flags.script;
    if (!file.empty()) script.emplace(file, signals_);
    for (const std::string& command : flags.commands) {
      std::istringstream lines(command);
      const auto next = [&]() -> std::optional<std::string> {
        std::string line;
        if (!std::getline(lines, line)) return {};
        return line.substr(0, line.find_last_not_of('\r') + 1);
      };
      if (!run_lines(Splitter(), next)) return false;
    }
    if (script &&
        !run_lines(Splitter(file == "-" ? "stdin" : file), [&] { return script->next(); })) {
      return false;
    }
    // A job's failure counts as any other.
    return session_.jobs.last_number() == 0 ||
           attempt({}, [&] { run(session_, "sync", signals_.interrupt()); });
  }

  bool run_lines(Splitter splitter, const std::function<std::optional<std::string>()>& next) {
    while (!session_.has_ended) {
      const std::optional<std::string> line = next();
      if (!line) return run_rest(splitter);
      if (!run_each(splitter.take(*line))) return false;
    }
    return true;
  }

  bool run_rest(Splitter& splitter) {
    const std::optional<Source> unfinished = splitter.finish();
    return !unfinished || run_each({*unfinished});
  }

  bool run_each(const std::vector<Source>& sources) {
    return std::ranges::all_of(sources, [&](const Source& source) {
      return session_.has_ended || attempt(source, [&] {
               if (signals_.interrupt().stop_requested())
                 throw Error(Code::cancelled, "interrupted");
               run(session_, source.text, signals_.interrupt());
             });
    });
  }

  bool attempt(const Source& source, const std::function<void()>& action) {
    try {
      action();
      if (std::fflush(stdout) == 0) return true;
      report(Error(Code::unknown, "cannot write to standard output"), source);
    } catch (const Error& error) {
      // The terminal has echoed the key.
      if (session_.is_interactive && signals_.interrupt().stop_requested()) print("");
      report(error, source);
    } catch (const std::bad_alloc&) {
      report(Error(Code::resource_exhausted, "out of memory"), source);
    }
    return false;
  }

  std::string prompt(const Splitter& splitter) const {
    std::string text = "troupe";
    if (session_.is_async) text += " async";
    if (session_.open_steps > 0) text += " step";
    return splitter.is_within_brackets() ? std::string(text.size() - 2, ' ') + "..." : text + ">";
  }

  bool run_interactively() {
    session_.is_interactive = true;
    print(
        {{"Troupe " TROUPE_VERSION, Style::bold}, {". Type help for help, and Ctrl-D to leave."}});
    for (const std::string& task : session_.context.tasks()) {
      print(task + " is " + session_.addresses[task]);
    }
    Editor editor(signals_, [&](std::string_view line) { return complete(session_, line); });
    for (Splitter splitter; !session_.has_ended;) {
      signals_.forget_interrupt();
      if (const std::optional<std::string> line = editor.read(prompt(splitter))) {
        if (!run_each(splitter.take(*line))) splitter = Splitter();
      } else if (signals_.interrupt().stop_requested()) {
        print("^C");
        splitter = Splitter();
      } else {
        print("");
        session_.has_ended = true;
      }
    }
    return true;
  }

  /// Before the session, whose threads must inherit its mask.
  Signals signals_;
  Session session_;
};

}  // namespace

}  // namespace troupe::cli::shell

bool troupe::cli::run_shell(const ShellFlags& flags) {
  return shell::Shell(flags).run_all(flags);
}

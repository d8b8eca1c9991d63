#include <fmt/core.h>

#include "reference/command_specs.hpp"
#include "shell/language/command_table.hpp"

namespace troupe::cli {
namespace {

constexpr std::string_view description = R"(.SH DESCRIPTION
Troupe loads SavedModels and frozen graphs, calls them on CPUs, GPUs and other machines,
and trains them across processes.
Results go to standard output, and progress to standard error.
Every command takes
.BR \-\-help .
Defaults are in square brackets.
)";

constexpr std::string_view ending = R"(.SH EXIT STATUS
.TP
.B 0
Success.
.TP
.B 1
A failure, which prints a line that starts with
.B error:
and TensorFlow's name for its code.
.TP
.B 2
A usage error.
.SH ENVIRONMENT
.TP
.B NO_COLOR
If it is set, a terminal gets no colours.
.TP
.B TROUPE_FUSION
With the value
.BR off ,
kernels are not fused.
.TP
.B TROUPE_CUDA_GRAPHS
With the value
.BR off ,
a GPU launches its kernels one by one.
.TP
.B TROUPE_GPU_MEMORY_LIMIT
The bytes that tensors and kernels may take on each GPU.
.TP
.B TROUPE_NCCL
Whether collectives between GPUs use NCCL:
.B on
or
.BR off .
It is on, except with TLS.
.TP
.B TROUPE_TF32
Whether a GPU may compute float32 products in TensorFloat\-32:
.B on
or
.BR off .
.SH FILES
.TP
.I \(ti/.troupe_history
The shell's history.
.TP
.I \(ti/.editrc
The shell's key bindings; see
.BR editrc (5).
)";

/// A leading dot or quote would make a line a request.
std::string roff(std::string_view text) {
  return "\\&" + escaped(text, "-");
}

std::string entry(std::string_view term, std::string_view value, std::string_view meaning) {
  return fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", roff(term),
                     value.empty() ? "" : " \\fI" + roff(value) + "\\fR", roff(meaning));
}

std::string synopsis(const CommandSpec& command) {
  std::string text = fmt::format("\\fB{}\\fR", command.path);
  for (const FlagSpec& flag : command.flags) {
    const std::string name = fmt::format("\\fI{}\\fR{}", flag.name, flag.repeats ? "..." : "");
    if (flag.is_positional()) text += flag.is_required ? " " + name : " [" + name + "]";
  }
  return text + " [\\fIFLAGS\\fR]\n";
}

std::string section(const CommandSpec& command) {
  std::string text = fmt::format(".SS {}\n{}.\n", command.path, roff(command.summary));
  for (const FlagSpec& flag : command.flags) {
    if (flag.name == "--help") continue;
    const bool has_value = !flag.is_positional() || !flag.choices.empty();
    text += entry(flag.name, has_value ? flag.value : "",
                  flag.help + (flag.is_required && !flag.is_positional() ? " (required)" : ""));
  }
  return text;
}

}  // namespace

std::string man_page(const CommandSpecs& specs) {
  std::string synopses;
  std::string sections;
  for (const CommandSpec& command : specs) {
    if (!command.subcommands.empty()) continue;
    synopses += synopsis(command) + ".br\n";
    sections += section(command);
  }
  sections += ".SH THE SHELL'S COMMANDS\nBeside these, \\fBhelp\\fR explains its expressions.\n";
  for (const shell::CommandCategory& category : shell::command_categories()) {
    for (const shell::Command& each : category.commands) {
      sections += entry(each.name, each.arguments, each.summary);
    }
  }
  return fmt::format(
      ".TH TROUPE 1 \"\" \"troupe {}\" \"User Commands\"\n.SH NAME\ntroupe \\- {}\n"
      ".SH SYNOPSIS\n{}\\fBtroupe \\-\\-version\\fR\n{}.SH COMMANDS\n{}{}",
      TROUPE_VERSION, specs[0].summary, synopses, description, sections, ending);
}

}  // namespace troupe::cli

#include "shell/language/command_table.hpp"
#include "shell/language/show.hpp"
#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

void names(const Request& request) {
  std::vector<Words> rows;
  for (const auto& [name, value] : request.session.names) rows.push_back({name, summary_of(value)});
  if (rows.empty()) print("no names; 'a = [1.0, 2.0]' makes one");
  print_list(rows);
}

void functions(const Request& request) {
  const Session& session = request.session;
  std::vector<Words> rows{{"FUNCTION", "INPUTS", "OUTPUTS", "DEFINITION"}};
  for (const auto& [name, text] : session.definitions) {
    const OpSignature signature = session.context.signature_of(name);
    rows.push_back({name, std::to_string(signature.inputs.value()),
                    std::to_string(signature.outputs.value()), abridged(text)});
  }
  if (rows.size() == 1) return print("no functions; 'f(x) = x * x + 1' defines one");
  print_table(rows);
}

Words own_names(Session& session) {
  Words all = keys_of(session.names);
  for (const auto& [name, text] : session.definitions) all.push_back(name);
  return all;
}

void drop(const Request& request) {
  Session& session = request.session;
  for (const Word& word : request.words) {
    if (session.names.erase(word.text) > 0) continue;
    if (session.definitions.erase(word.text) == 0) {
      refuse_unknown(word.span, "name", word.text, own_names(session));
    }
    session.context.remove_function(word.text);
  }
}

void leave(const Request& request) {
  request.session.has_ended = true;
}

}  // namespace

CommandCategory session_commands() {
  return {"The session",
          {{"names", "", "List the names that have values", names},
           {"functions", "", "List the functions that are defined", functions},
           {"del", "NAME...", "Drop names or functions, and free what they hold", drop, 1,
            Command::any, own_names},
           {"help", "[TOPIC]", "Explain an op, command or function, or list the 'ops'", help, 0, 1,
            help_topics},
           {"exit", "", "Leave the shell, as Ctrl-D does", leave},
           {"quit", "", "The same", leave}}};
}

}  // namespace troupe::cli::shell

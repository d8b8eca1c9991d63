#include "shell/language/interpreter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shell/language/evaluator.hpp"
#include "shell/language/show.hpp"
#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

constexpr int max_command_depth = 8;
constexpr std::string_view blanks = " \n";

std::vector<Word> words_of(std::string_view text, std::size_t next) {
  // With brackets, `help(MatMul)` and `exit()` work as in Python.
  constexpr std::string_view gaps = " \n,()";
  std::vector<Word> words;
  while ((next = text.find_first_not_of(gaps, next)) != std::string_view::npos) {
    const std::size_t end = std::min(text.find_first_of(gaps, next), text.size());
    std::string_view word = text.substr(next, end - next);
    if ((word[0] == '"' || word[0] == '\'') && quoted_length(word) == word.size()) {
      word = word.substr(1, word.size() - 2);
    }
    words.push_back({std::string(word), {next, end}});
    next = end;
  }
  return words;
}

void run_command(Session& session, const Command& command, const Line& line, Span name) {
  const std::size_t rest =
      std::min(line.text.find_first_not_of(blanks, name.end), line.text.size());
  if (line.text.substr(rest).starts_with('=')) {
    refuse(name, fmt::format("'{}' is a command, so it cannot be a name", command.name));
  }
  if (line.depth >= max_command_depth) refuse(name, "too many commands follow each other");
  const Request request{
      session, words_of(line.text, rest), {line.text, rest, line.is_async, line.depth + 1}};
  const std::string usage = "it is: " + command.usage();
  if (request.words.size() < command.min_words) {
    refuse({rest, rest}, fmt::format("{} needs more", command.name), usage);
  }
  if (request.words.size() > command.max_words) {
    const Word& surplus = request.words[command.max_words];
    refuse(surplus.span, fmt::format("unexpected '{}'", surplus.text), usage);
  }
  at(name, [&] { command.run(request); });
}

void require_free(const Expression& name) {
  const Words constants{"true", "false", "True", "False", "inf", "nan"};
  if (find_command(name.text) != nullptr) {
    refuse(name.span, fmt::format("'{}' is a command, so it cannot be a name", name.text));
  }
  if (std::ranges::count(constants, name.text) > 0 || dtype_named(name.text) != DType::invalid) {
    refuse(name.span, fmt::format("'{}' is a constant", name.text));
  }
}

void define(Evaluator& evaluator, const Statement& statement, std::string_view text) {
  Session& session = evaluator.session;
  const Expression& name = statement.targets[0];
  const bool is_known = session.definitions.contains(name.text);
  if (!is_known && std::ranges::count(callable_names(session), name.text) > 0) {
    refuse(name.span, fmt::format("{} is built in, so it cannot be defined", name.text));
  }
  Words parameters;
  for (const Expression& each : std::span(statement.targets).subspan(1)) {
    if (std::ranges::count(parameters, each.text) > 0) {
      refuse(each.span, fmt::format("'{}' is given twice", each.text));
    }
    parameters.push_back(each.text);
  }
  const GraphFunction function = evaluator.trace(name.text, parameters, statement.value);
  if (session.definitions.erase(name.text) > 0) session.context.remove_function(name.text);
  session.context.add_function(function);
  session.definitions[name.text] = text;
  session.names.erase(name.text);
}

void assign(Evaluator& evaluator, const Statement& statement) {
  Names& names = evaluator.session.names;
  const Span span = statement.value.span;
  const Value value = evaluator.evaluate(statement.value);
  if (value.is<std::monostate>()) refuse(span, "this gives no value");
  if (statement.targets.size() == 1) {
    const Value materialize =
        value.is<List>() ? at(span, [&] { return Value{evaluator.materialize(value)}; }) : value;
    names[statement.targets[0].text] = materialize;
    return;
  }
  const Value whole = evaluator.resolved(value);
  const auto* outputs = whole.as<Outputs>();
  if (outputs == nullptr || outputs->handles.size() != statement.targets.size()) {
    refuse(span, fmt::format("expected {} outputs, got {}", statement.targets.size(),
                             outputs != nullptr ? std::to_string(outputs->handles.size())
                                                : kind_of(whole)));
  }
  for (std::size_t i = 0; i < outputs->handles.size(); ++i) {
    names[statement.targets[i].text] = {outputs->handles[i]};
  }
}

void update(Evaluator& evaluator, const Statement& statement) {
  const bool adds = statement.kind == Statement::Kind::add;
  const Expression& target = statement.targets[0];
  const Value old = evaluator.evaluate(target);
  if (const auto* variable = old.as<Variable>()) {
    evaluator.write(adds ? &Variable::assign_add : &Variable::assign_sub, *variable,
                    evaluator.evaluate(statement.value));
    return;
  }
  const Value changed = evaluator.evaluate({.kind = Expression::Kind::operation,
                                            .focus = statement.value.span,
                                            .text = adds ? "AddV2" : "Sub",
                                            .parts = {target, statement.value}});
  evaluator.session.names[target.text] = changed;
}

Value perform(Evaluator& evaluator, const Statement& statement, std::string_view text) {
  if (!statement.targets.empty()) require_free(statement.targets[0]);
  switch (statement.kind) {
    case Statement::Kind::show: {
      const Value value = evaluator.evaluate(statement.value);
      return value.is<List>() ? Value{evaluator.materialize(value)} : value;
    }
    case Statement::Kind::define: define(evaluator, statement, text); break;
    case Statement::Kind::assign:
      std::ranges::for_each(statement.targets, require_free);
      assign(evaluator, statement);
      break;
    default: update(evaluator, statement);
  }
  return {};
}

Value run_statement(Session& session, const Line& line) {
  const Statement statement = parse(line.text, line.start);
  const std::string_view text = line.text.substr(line.start);
  const Scope scope(session.context, {.executor = line.is_async ? &session.queue : nullptr});
  Evaluator evaluator(session, line.is_async);
  const auto add_job = [&] {
    if (std::holds_alternative<std::monostate>(evaluator.last_work())) return 0;
    return session.jobs.add(text, evaluator.last_work(), session.stop);
  };
  Value result;
  try {
    result = at(statement.value.span, [&] { return perform(evaluator, statement, text); });
  } catch (...) {
    // What it has queued so far goes on, and so must be there to cancel.
    add_job();
    throw;
  }
  if (const int job = add_job(); job > 0 && session.is_interactive && result.is<std::monostate>()) {
    print({{fmt::format("job {}", job), Style::dim}});
  }
  return result;
}

/// Two words in a row are no expression, so the first was meant as a command.
void refuse_mistyped_command(const Session& session, const Line& line, Span first) {
  const std::size_t next = line.text.find_first_not_of(blanks, first.end);
  const std::string_view name = line.text.substr(first.begin, first.end - first.begin);
  if (next == std::string_view::npos || !is_name(name) || session.names.contains(name)) return;
  std::size_t end = next;
  while (end < line.text.size() && is_in_name(line.text[end])) ++end;
  const std::string_view second = line.text.substr(next, end - next);
  if (second.empty() || second == "and" || second == "or") return;
  refuse_unknown(first, "command", name, command_names(), "'help' lists them");
}

}  // namespace

void run(Session& session, std::string_view text, const std::stop_token& interrupt) {
  if (text.size() > Splitter::max_bytes) {
    refuse({}, "a statement may have 1 MiB", "read large tensors from files, with load");
  }
  session.stop = {};
  const std::stop_callback forward(interrupt, [stop = session.stop] { stop.request_stop(); });
  const Scope scope(session.context, {.timeout = session.timeout,
                                      .stop = session.stop.get_token(),
                                      .placement = session.placement,
                                      .mirroring = session.mirroring,
                                      .executor = session.is_async ? &session.queue : nullptr});
  at({0, text.size()}, [&] {
    session.forget_cancellations();
    present(session, execute(session, {.text = text, .is_async = session.is_async}));
  });
}

Value execute(Session& session, const Line& line) {
  Span first{line.start, line.start};
  while (first.end < line.text.size() && is_in_name(line.text[first.end])) ++first.end;
  const Command* command = find_command(line.text.substr(first.begin, first.end - first.begin));
  if (command == nullptr) {
    refuse_mistyped_command(session, line, first);
    return run_statement(session, line);
  }
  run_command(session, *command, line, first);
  return {};
}

void present(Session& session, const Value& value) {
  if (value.is<std::monostate>()) return;
  show(session, value);
  session.names["_"] = value;
}

}  // namespace troupe::cli::shell

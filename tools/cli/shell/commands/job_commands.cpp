#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "shell/language/interpreter.hpp"
#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

template <class Number>
Number number_in(const Word& word, const std::string& wanted) {
  const std::string_view text = word.text;
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !(number > 0) || std::isinf(number)) {
    refuse(word.span, fmt::format("expected {}, not '{}'", wanted, text));
  }
  return number;
}

void sync(const Request& request) {
  Session& session = request.session;
  // While jobs go on, so does the mode.
  const auto leave_if_idle = [&] { session.is_async &= !session.jobs.pending().empty(); };
  try {
    session.sync();
  } catch (const Error&) {
    leave_if_idle();
    throw;
  }
  leave_if_idle();
}

void async(const Request& request) {
  const std::string_view rest = request.rest.text.substr(request.rest.start);
  if (rest == "off") return sync(request);
  if (rest.empty() || rest == "on") {
    request.session.is_async = true;
    return;
  }
  Line line = request.rest;
  line.is_async = true;
  present(request.session, execute(request.session, line));
}

void jobs(const Request& request) {
  std::vector<Words> rows = request.session.jobs.rows();
  if (rows.empty()) return print("no jobs");
  Words heading{"JOB", "STATE", "STATEMENT", ""};
  for (const Words& row : rows) {
    if (!row.back().empty()) heading.back() = "ERROR";
  }
  rows.insert(rows.begin(), heading);
  print_table(rows);
}

void cancel(const Request& request) {
  Jobs& jobs = request.session.jobs;
  if (request.words.empty()) jobs.cancel_all();
  for (const Word& word : request.words) {
    at(word.span, [&] { jobs.cancel(number_in<int>(word, "a job's number")); });
  }
  jobs.await_cancelled(request.session.stop.get_token());
}

Words pending_jobs(Session& session) {
  Words numbers;
  for (const int number : session.jobs.pending()) numbers.push_back(std::to_string(number));
  return numbers;
}

Words step_words(Session& /*session*/) {
  return {"start", "end"};
}

void step(const Request& request) {
  Session& session = request.session;
  if (request.words.empty()) {
    return print(session.open_steps == 0 ? "no step is open"
                                         : counted(session.open_steps, "step") + " open");
  }
  const Word& word = request.words[0];
  if (word.text == "start" || word.text == "begin") {
    session.context.start_step();
    ++session.open_steps;
  } else if (word.text == "end") {
    session.context.end_step();
    --session.open_steps;
  } else {
    refuse_unknown(word.span, "action", word.text, step_words(session));
  }
}

void timeout(const Request& request) {
  if (request.words.empty()) return print(fmt::format("{} s", request.session.timeout.count()));
  request.session.timeout = Timeout(number_in<double>(request.words[0], "seconds above 0"));
}

}  // namespace

CommandCategory job_commands() {
  return {
      "Execution",
      {{"async", "[STATEMENT]", "Queue all that follows as jobs, or just this statement", async, 0,
        Command::any},
       {"sync", "", "Wait for all jobs, report a failure, and leave async mode", sync},
       {"jobs", "", "List the jobs since the last sync", jobs},
       {"cancel", "[JOB...]", "Cancel these jobs, or all", cancel, 0, Command::any, pending_jobs},
       {"step", "[start|end]", "Open or close a step, whose ops share one container", step, 0, 1,
        step_words},
       {"timeout", "[SECONDS]", "Show or set how long a call may take", timeout, 0, 1}}};
}

}  // namespace troupe::cli::shell

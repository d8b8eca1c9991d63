#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "shell/commands/process_reports.hpp"
#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

using Actor = NodeReport::Actor;
using MessageKind = ActorMessage::Kind;

constexpr std::size_t max_events_shown = 40;
/// A real tree has five levels.
constexpr int max_tree_depth = 16;

// Commands that only observe

class Tree {
 public:
  Tree(const Process& process, std::vector<Words>& rows) : process_(&process), rows_(&rows) {
    for (const Actor& actor : process.report.actors) children_[actor.parent].push_back(&actor);
  }

  void add_children(std::uint64_t parent, const std::string& indent, int depth) {
    const std::vector<const Actor*> children = std::exchange(children_[parent], {});
    for (const Actor* child : children) {
      const bool is_last = child == children.back();
      const std::string branch = is_last ? "└─ " : "├─ ";
      const std::string stem = is_last ? "   " : "│  ";
      rows_->push_back({depth == 0 ? child->kind : indent + branch + child->kind,
                        process_->name_of(child->id), std::to_string(child->queue),
                        depth == 0 ? process_->title() + ", " + child->state : child->state});
      if (depth < max_tree_depth)
        add_children(child->id, depth == 0 ? "" : indent + stem, depth + 1);
    }
  }

 private:
  const Process* process_;
  std::vector<Words>* rows_;
  std::map<std::uint64_t, std::vector<const Actor*>> children_;
};

void actors(const Request& request) {
  const std::vector<Process> processes = collect_reports(request.session, request.words);
  std::vector<Words> rows{{"ACTOR", "NAME", "QUEUE", "STATE"}};
  for (const Process& process : processes) {
    Tree(process, rows).add_children(0, "", 0);
    if (const std::uint64_t omitted = process.report.omitted_actors; omitted > 0) {
      rows.push_back({fmt::format("and {} more", omitted)});
    }
  }
  print_table(rows);
  print_failures(processes);
}

std::string text_of(const NodeReport::Wait& wait) {
  return fmt::format("{} for {}{}", wait.what, age_text(wait.age),
                     wait.detail.empty() ? "" : " (" + wait.detail + ")");
}

void waits(const Request& request) {
  const std::vector<Process> processes = collect_reports(request.session, request.words);
  std::vector<Words> rows{{"ACTOR", "NAME", "WAIT"}};
  for (const Process& process : processes) {
    for (const Actor& actor : process.report.actors) {
      for (const NodeReport::Wait& wait : actor.waits) {
        rows.push_back({actor.kind, process.name_of(actor.id), text_of(wait)});
      }
    }
  }
  if (rows.size() > 1) {
    print_table(rows);
  } else {
    print("nobody waits");
  }
  print_failures(processes);
}

void events(const Request& request) {
  const std::vector<Process> processes = collect_reports(request.session, request.words);
  std::multimap<std::chrono::nanoseconds, Words, std::greater<>> by_age;
  for (const Process& process : processes) {
    for (const auto& [actor, kind, state, reason, age] : process.report.exits) {
      by_age.emplace(age, Words{age_text(age), kind, process.name_of(actor),
                                fmt::format("{} ({})", Error(reason).what(), state)});
    }
  }
  while (by_age.size() > max_events_shown) by_age.erase(by_age.begin());
  std::vector<Words> rows{{"AGO", "ACTOR", "NAME", "REASON (LAST STATE)"}};
  for (const auto& [age, row] : by_age) rows.push_back(row);
  if (rows.size() > 1) {
    print_table(rows);
  } else {
    print("no actor has exited");
  }
  print_failures(processes);
}

// Commands that send to an actor

struct Target {
  Process process;
  Actor actor;
};

/// Finds an actor by "ID@NODE", or by "KIND@NODE" if it is the only one of its kind there.
Target target_named(Session& session, const Word& word) {
  const std::size_t sign = word.text.find('@');
  const std::string which = word.text.substr(0, sign);
  const Word node{sign == std::string::npos ? "here" : word.text.substr(sign + 1), word.span};
  const Process process = collect_reports(session, {node})[0];
  std::vector<Actor> found;
  Words names;
  for (const Actor& actor : process.report.actors) {
    if (actor.kind != which && std::to_string(actor.id) != which) continue;
    found.push_back(actor);
    names.push_back(process.name_of(actor.id));
  }
  if (found.empty()) {
    throw Diagnostic({Code::not_found, fmt::format("{} has no actor '{}'", process.title(), which)},
                     word.span, "'actors' lists them");
  }
  if (found.size() > 1) {
    refuse(word.span, fmt::format("{} has {} actors of that kind", process.title(), found.size()),
           "choose among " + joined(names));
  }
  return {process, found[0]};
}

Actor deliver(const Request& request, const Target& target, const ActorMessage& message) {
  const auto reply = std::make_shared<Actor>();
  at(request.words[0].span, [&] {
    request.session.interruptibly([reply, message, observer = request.session.observer,
                                   address = target.process.address, id = target.actor.id] {
      *reply = observer.send(address, id, message);
      return Value();
    });
  });
  return *reply;
}

struct MessageName {
  std::string_view name;
  MessageKind kind;
};

constexpr std::array messages{
    MessageName{"describe", MessageKind::describe}, MessageName{"cancel", MessageKind::cancel},
    MessageName{"pause", MessageKind::pause}, MessageName{"resume", MessageKind::resume},
    MessageName{"end_epoch", MessageKind::end_epoch}};

Words message_names(Session& /*session*/) {
  Words names;
  for (const MessageName& each : messages) names.emplace_back(each.name);
  return names;
}

std::chrono::nanoseconds seconds_in(const Word& word) {
  double seconds = 0;
  const char* end = word.text.data() + word.text.size();
  if (std::from_chars(word.text.data(), end, seconds).ptr != end ||
      !(seconds > 0 && seconds <= 3600)) {
    refuse(word.span, "a pause takes a number of seconds, above 0 and up to 3600");
  }
  return std::chrono::ceil<std::chrono::nanoseconds>(Timeout(seconds));
}

ActorMessage message_in(const Request& request) {
  const std::vector<Word>& words = request.words;
  const auto* found = std::ranges::find(messages, words[1].text, &MessageName::name);
  if (found == messages.end()) {
    const Words known = message_names(request.session);
    refuse_unknown(words[1].span, "message", words[1].text, known, "there are " + joined(known));
  }
  if (found->kind != MessageKind::pause) {
    if (words.size() > 2) refuse(words[2].span, words[1].text + " takes no argument");
    return {found->kind};
  }
  if (words.size() < 3) refuse(words[1].span, "pause needs its seconds", "write pause 30");
  return {found->kind, seconds_in(words[2])};
}

void send(const Request& request) {
  const ActorMessage message = message_in(request);
  const Target target = target_named(request.session, request.words[0]);
  const Actor reply = deliver(request, target, message);
  print({{reply.kind + " " + target.process.name_of(reply.id), Style::bold},
         {fmt::format(": {}; queue {}", reply.state, reply.queue)}});
  for (const NodeReport::Wait& wait : reply.waits) print("  " + text_of(wait));
}

void kill(const Request& request) {
  const Target target = target_named(request.session, request.words[0]);
  const Words essential{"node", "device", "session", "executor", "rendezvous"};
  if (target.process.address.empty() && std::ranges::count(essential, target.actor.kind) > 0) {
    refuse(request.words[0].span, "the shell cannot go on without its own " + target.actor.kind,
           "kill a step, or an actor of a node");
  }
  const Actor last = deliver(request, target, {MessageKind::kill});
  print(fmt::format("killed {} {} ({})", last.kind, target.process.name_of(last.id), last.state));
}

}  // namespace

CommandCategory actor_commands() {
  return {"Actors",
          {{"actors", "[NODE...]", "Draw the supervision trees", actors, 0, Command::any,
            process_names},
           {"waits", "[NODE...]", "Show who waits for whom", waits, 0, Command::any, process_names},
           {"events", "[NODE...]", "List the latest exits, with their reasons", events, 0,
            Command::any, process_names},
           {"top", "[NODE...]", "Watch devices, memory, steps and links", top, 0, Command::any,
            process_names},
           {"send", "ACTOR MESSAGE", "Send describe, cancel, pause SECONDS, resume or end_epoch",
            send, 2, 3, message_names},
           {"kill", "ACTOR", "End an actor, named as in 12@0 or node@HOST:PORT", kill, 1, 1}}};
}

}  // namespace troupe::cli::shell

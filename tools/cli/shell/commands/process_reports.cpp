#include "shell/commands/process_reports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <thread>

#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

constexpr std::size_t max_processes = 512;
constexpr std::string_view own_label = "here";

std::string number_of(const std::string& task) {
  return task.substr(task.rfind(':') + 1);
}

/// Asks concurrently, so that frozen processes cost one timeout between them.
void ask_all(const Observer& observer, std::span<Process> processes) {
  std::vector<std::jthread> askers;
  for (Process& process : processes) {
    askers.emplace_back([&] {
      try {
        process.report = observer.report(process.address);
      } catch (const Error& error) {
        process.status = error.status();
      }
    });
  }
}

void add_peers(std::vector<Process>& processes) {
  Words peers;
  for (const Process& process : processes) {
    peers.insert(peers.end(), process.report.peers.begin(), process.report.peers.end());
  }
  for (const std::string& peer : peers) {
    const bool is_new = std::ranges::count(processes, peer, &Process::address) == 0;
    if (is_new && processes.size() < max_processes) processes.push_back({peer, peer});
  }
}

}  // namespace

std::string Process::name_of(std::uint64_t actor) const {
  return fmt::format("{}@{}", actor, label);
}

std::string Process::title() const {
  if (address.empty()) return "this shell";
  return label == address ? address : fmt::format("task {} at {}", label, address);
}

Process process_named(const Session& session, const Word& word) {
  if (word.text == own_label) return {"", word.text};
  for (const auto& [task, address] : session.addresses) {
    if (word.text == task || word.text == address || word.text == number_of(task)) {
      return {address, number_of(task)};
    }
  }
  if (!word.text.starts_with('/') && word.text.find(':') != std::string::npos) {
    return {word.text, word.text};
  }
  throw Diagnostic({Code::not_found, fmt::format("there is no node '{}'", word.text)}, word.span,
                   "write here, a task's number or HOST:PORT");
}

Words process_names(Session& session) {
  Words names{std::string(own_label)};
  for (const auto& [task, address] : session.addresses) names.push_back(address);
  return names;
}

std::vector<Process> collect_reports(Session& session, const std::vector<Word>& words) {
  const auto processes = std::make_shared<std::vector<Process>>();
  for (const Word& word : words) processes->push_back(process_named(session, word));
  if (words.empty()) {
    processes->push_back({"", std::string(own_label)});
    for (const std::string& task : session.context.tasks()) {
      const std::string& address = session.addresses[task];
      if (std::ranges::count(*processes, address, &Process::address) > 0) continue;
      processes->push_back({address, number_of(task)});
    }
  }
  session.interruptibly([processes, observer = session.observer, follows_peers = words.empty()] {
    ask_all(observer, *processes);
    const std::size_t asked = processes->size();
    if (follows_peers) add_peers(*processes);
    ask_all(observer, std::span(*processes).subspan(asked));
    return Value();
  });
  // A node that was named must answer. Others are only listed as silent.
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!(*processes)[i].status.ok()) throw Diagnostic((*processes)[i].status, words[i].span);
  }
  return std::move(*processes);
}

void print_failures(const std::vector<Process>& processes) {
  for (const Process& process : processes) {
    if (process.status.ok()) continue;
    print({{"no report from " + process.status.message, Style::yellow}});
  }
}

std::string age_text(std::chrono::nanoseconds age) {
  const double seconds = Timeout(age).count();
  if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.0f} h", seconds / 3600);
}

}  // namespace troupe::cli::shell

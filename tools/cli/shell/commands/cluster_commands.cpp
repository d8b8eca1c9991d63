#include <fmt/core.h>

#include <algorithm>

#include "shell/language/command_table.hpp"
#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

using Clock = std::chrono::steady_clock;

/// Finds a task by its name, its number or its node's address.
std::string task_named(const Session& session, const Word& word) {
  for (const auto& [task, address] : session.addresses) {
    if (word.text == task || word.text == address || task.ends_with(":" + word.text)) return task;
  }
  throw Diagnostic({Code::not_found, fmt::format("there is no task '{}'", word.text)}, word.span,
                   "'nodes' lists them");
}

Words task_names(Session& session) {
  return session.context.tasks();
}

std::string address_of(const Session& session, const std::string& task) {
  const auto found = session.addresses.find(task);
  return found != session.addresses.end() ? found->second : "";
}

std::string task_of(const DeviceInfo& device) {
  const std::string name = short_device(device.name);
  return name.starts_with('/') ? name.substr(0, name.find("/device:")) : "";
}

void connect(const Request& request) {
  for (const Word& word : request.words) {
    const std::string task = at(word.span, [&] { return request.session.connect(word.text); });
    print(fmt::format("{} is {}", task, word.text));
  }
}

void disconnect(const Request& request) {
  const std::string task = task_named(request.session, request.words[0]);
  request.session.context.disconnect(task);
  request.session.addresses.erase(task);
}

void reconnect(const Request& request) {
  Session& session = request.session;
  session.interruptibly([&context = session.context, task = task_named(session, request.words[0]),
                         limit = std::min(session.timeout, connect_timeout)] {
    context.reconnect(task, limit);
    return Value();
  });
}

/// Pings the task by copying a scalar to it, which takes one round trip.
std::string state_of(const Session& session, const std::string& task) {
  const Clock::time_point start = Clock::now();
  try {
    session.context.tensor(Tensor::scalar(0), task + "/device:CPU:0");
  } catch (const Error& error) {
    if (session.stop.stop_requested()) throw;
    return error.what();
  }
  return "answers in " + time_text(Timeout(Clock::now() - start).count());
}

void nodes(const Request& request) {
  const Session& session = request.session;
  const Scope limited(session.context, {.timeout = std::min(session.timeout, connect_timeout)});
  std::vector<Words> rows{{"TASK", "ADDRESS", "DEVICES", "STATE"}};
  for (const std::string& task : session.context.tasks()) {
    const std::string state = state_of(session, task);
    Words devices;
    for (const DeviceInfo& device : session.context.devices()) {
      if (task_of(device) == task)
        devices.push_back(device.name.substr(device.name.rfind(device.type)));
    }
    rows.push_back(
        {task, address_of(session, task), devices.empty() ? "-" : joined(devices), state});
  }
  if (rows.size() == 1) return print("no nodes; 'connect HOST:PORT' adds one");
  print_table(rows);
}

void devices(const Request& request) {
  std::vector<Words> rows{{"DEVICE", "WHERE", "FULL NAME"}};
  for (const DeviceInfo& device : request.session.context.devices()) {
    const std::string task = task_of(device);
    rows.push_back({short_device(device.name),
                    task.empty() ? "here" : address_of(request.session, task), device.name});
  }
  print_table(rows);
}

// In the order of their enums.
const Words placements{"explicit_only", "warn", "silent", "silent_for_int32"};
const Words mirrorings{"none", "all"};

Words policy_words(Session& /*session*/) {
  Words words{"placement", "mirroring"};
  words.insert(words.end(), placements.begin(), placements.end());
  words.insert(words.end(), mirrorings.begin(), mirrorings.end());
  return words;
}

void policy(const Request& request) {
  Session& session = request.session;
  // A value says by itself which policy it is for.
  std::string_view which;
  for (const Word& word : request.words) {
    const auto placement = std::ranges::find(placements, word.text);
    const auto mirroring = std::ranges::find(mirrorings, word.text);
    if (which.empty() && (word.text == "placement" || word.text == "mirroring")) {
      which = word.text;
    } else if (which != "mirroring" && placement != placements.end()) {
      session.placement = static_cast<PlacementPolicy>(placement - placements.begin());
    } else if (which != "placement" && mirroring != mirrorings.end()) {
      session.mirroring = static_cast<MirroringPolicy>(mirroring - mirrorings.begin());
    } else {
      const Words& values = which == "placement" ? placements : mirrorings;
      refuse_unknown(word.span, "policy", word.text,
                     which.empty() ? policy_words(session) : values);
    }
  }
  if (request.words.size() > (which.empty() ? 0 : 1)) return;
  print_list(
      {{"placement", placements[static_cast<int>(session.placement)], "of " + joined(placements)},
       {"mirroring", mirrorings[static_cast<int>(session.mirroring)], "of " + joined(mirrorings)}});
}

}  // namespace

CommandCategory cluster_commands() {
  return {
      "Nodes and devices",
      {{"connect", "HOST:PORT...", "Add nodes, as the next tasks of job worker", connect, 1,
        Command::any},
       {"disconnect", "TASK", "Drop a node, by its task, number or address", disconnect, 1, 1,
        task_names},
       {"reconnect", "TASK", "Go on with a node that has restarted", reconnect, 1, 1, task_names},
       {"nodes", "", "List the nodes, and see whether each answers", nodes},
       {"devices", "", "List the devices, here and on the nodes", devices},
       {"policy", "[KIND] [VALUE]", "Show or set the placement and mirroring policies", policy, 0,
        2, policy_words}}};
}

}  // namespace troupe::cli::shell

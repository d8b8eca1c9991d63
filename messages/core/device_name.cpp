#include "messages/core/device_name.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Removes and returns everything before the first `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

std::optional<int> parse_number(std::string_view text) {
  if (text == "*") return std::nullopt;
  int number = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  require(end == text.end() && number >= 0, "'{}' is not an index", text);
  return number;
}

std::optional<std::string> parse_word(std::string_view text) {
  if (text == "*") return std::nullopt;
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  require(!text.empty() && std::ranges::all_of(text, in_word), "'{}' is not a name", text);
  return std::string(text);
}

void parse_part(std::string_view part, DeviceName& name) {
  std::string_view key = take_until(part, ':');
  if (key == "job") {
    name.job = parse_word(part);
  } else if (key == "replica") {
    name.replica = parse_number(part);
  } else if (key == "task") {
    name.task = parse_number(part);
  } else {
    if (key == "device") key = take_until(part, ':');
    name.type = parse_word(key);
    if (name.type) {
      for (char& c : *name.type) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    }
    if (!part.empty()) name.index = parse_number(part);
  }
}

}  // namespace

DeviceName DeviceName::parse(std::string_view text) {
  return with_context(fmt::format("device '{}'", text), [&] {
    DeviceName name;
    while (!text.empty()) {
      if (const auto part = take_until(text, '/'); !part.empty()) parse_part(part, name);
    }
    return name;
  });
}

std::string DeviceName::task_name() const {
  if (!job && !replica && !task) return {};
  if (is_local()) return std::string(local_task);
  return to_string(
      {job.value_or("worker"), replica == 0 ? std::nullopt : replica, task.value_or(0)});
}

std::string task_of(std::string_view device) {
  // Most eager ops name no task, and parsing would double their cost.
  const auto has = [&](std::string_view word) { return device.find(word) != device.npos; };
  if (!has("job") && !has("task") && !has("replica")) return {};
  return DeviceName::parse(device).task_name();
}

std::string without_task(std::string_view device) {
  return device.empty() ? "" : to_string(DeviceName::parse(device).within_task());
}

std::string full_name_on(std::string_view task, const DeviceName& device) {
  const DeviceName place = DeviceName::parse(task);
  return to_string({place.job, place.replica.value_or(0), place.task, device.type, device.index});
}

bool DeviceName::selects(const DeviceName& device) const {
  const auto agrees = [](const auto& wanted, const auto& actual) {
    return !wanted || wanted == actual;
  };
  return agrees(job, device.job) && agrees(replica, device.replica) && agrees(task, device.task) &&
         agrees(type, device.type) && agrees(index, device.index);
}

std::string to_string(const DeviceName& name) {
  std::string text;
  if (name.job) text += "/job:" + *name.job;
  if (name.replica) text += fmt::format("/replica:{}", *name.replica);
  if (name.task) text += fmt::format("/task:{}", *name.task);
  if (name.type || name.index) {
    text += fmt::format("/device:{}:{}", name.type.value_or("*"),
                        name.index ? std::to_string(*name.index) : "*");
  }
  return text;
}

}  // namespace troupe

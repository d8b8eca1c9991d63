// Reads TF_CONFIG.
#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "messages/core/address.hpp"
#include "messages/support/fail.hpp"
#include "troupe/cluster_spec.hpp"

namespace troupe {
namespace {

using Json = nlohmann::json;
using Tasks = std::map<int, std::string>;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

/// Printing a nested value would recurse without a bound.
std::string shown(const Json& value) {
  return value.is_structured() ? fmt::format("an {}", value.type_name()) : value.dump();
}

/// Null stands for a member that is absent.
const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

int index_from(const Json& value) {
  const std::string text = value.is_string() ? value.get<std::string>() : shown(value);
  const std::string_view digits = trimmed(text);
  int index = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), index);
  require(error == std::errc() && end == digits.end() && index >= 0,
          "a task's index must be a whole number from 0 up, not {}", shown(value));
  return index;
}

std::string address_from(const Json& value) {
  require(value.is_string(), "an address must be \"HOST:PORT\", not {}", shown(value));
  std::string_view text = trimmed(value.get_ref<const std::string&>());
  if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
    require(text.starts_with("grpc"), "'{}' is not HOST:PORT or grpc://HOST:PORT", text);
    text.remove_prefix(end + 3);
  }
  const Address address = Address::parse(text);
  require(!address.host.empty(), "'{}' has no host", text);
  require(address.host.find(':') == std::string::npos || text.starts_with('['),
          "'{}' is not HOST:PORT; an IPv6 host needs brackets, as in [::1]:2222", text);
  return to_string(address);
}

Tasks tasks_from(const Json& job) {
  require(job.is_structured(), "it must be a list of addresses, or a map from indices, not {}",
          shown(job));
  Tasks tasks;
  for (const auto& [key, value] : job.items()) {
    require(tasks.emplace(index_from(key), address_from(value)).second, "it has task {} twice",
            key);
  }
  return tasks;
}

void read_cluster(const Json& cluster, TfConfig& config) {
  if (cluster.is_null()) return;
  require(cluster.is_object(), "\"cluster\" must be an object, not {}", shown(cluster));
  for (const auto& job : cluster.items()) {
    Tasks tasks = with_context("job '" + job.key() + "'", [&] { return tasks_from(job.value()); });
    if (!tasks.empty()) config.cluster.emplace(job.key(), std::move(tasks));
  }
}

void read_task(const Json& task, TfConfig& config) {
  if (task.is_null()) return;
  require(task.is_object(), "\"task\" must be an object, not {}", shown(task));
  const Json& type = member(task, "type");
  const Json& index = member(task, "index");
  if (type.is_null() && index.is_null()) return;
  require(type.is_string(), "the task needs a \"type\", such as \"worker\", but has {}",
          shown(type));
  config.task_type = type;
  if (!index.is_null()) config.task_index = index_from(index);
  const auto job = config.cluster.find(config.task_type);
  // An evaluator or a client need not be in the cluster.
  if (job == config.cluster.end()) return;
  require(!index.is_null() || job->second.size() == 1,
          "the task needs an \"index\", since job '{}' has {} tasks", job->first,
          job->second.size());
  require(job->second.contains(config.task_index), "job '{}' has no task {}; its last is {}",
          job->first, config.task_index, job->second.rbegin()->first);
}

Json object_from(std::string_view text) {
  try {
    Json json = Json::parse(text);
    require(json.is_object(), "it must be a JSON object, not {}", shown(json));
    return json;
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail(Code::invalid_argument, "it is not JSON: {}", message.substr(message.find(' ') + 1));
  }
}

}  // namespace

TfConfig TfConfig::parse(std::string_view json) {
  return with_context("TF_CONFIG", [&] {
    const Json object = object_from(json);
    TfConfig config;
    read_cluster(member(object, "cluster"), config);
    read_task(member(object, "task"), config);
    return config;
  });
}

std::optional<TfConfig> TfConfig::from_environment() {
  const char* text = secure_getenv("TF_CONFIG");
  if (text == nullptr || trimmed(text).empty()) return {};
  TfConfig config = parse(text);
  if (config.cluster.empty()) return {};
  return config;
}

std::string TfConfig::address() const {
  require(!task_type.empty(),
          "TF_CONFIG does not say which task this process is; add one, as in "
          "\"task\": {{\"type\": \"worker\", \"index\": 0}}");
  const auto job = cluster.find(task_type);
  require(job != cluster.end() && job->second.contains(task_index),
          "TF_CONFIG: the cluster has no address for this task, {} {}", task_type, task_index);
  return job->second.at(task_index);
}

}  // namespace troupe

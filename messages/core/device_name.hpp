#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace troupe {

/// A device's name as TensorFlow spells it: "/job:worker/replica:0/task:1/device:GPU:0".
/// Any part may be left open.
struct DeviceName {
  std::optional<std::string> job;
  std::optional<int> replica;
  std::optional<int> task;
  std::optional<std::string> type;
  std::optional<int> index;

  /// Also reads the short forms "GPU:0", "/gpu:0" and "CPU". Throws InvalidArgument.
  static DeviceName parse(std::string_view text);

  /// Whether its job, replica and task are open or this process's.
  bool is_local() const { return DeviceName{job, replica, task}.selects({"localhost", 0, 0}); }

  /// The task that it names, as in "/job:worker/task:1", or nothing if it leaves that open. The job
  /// is "worker" unless it is given, and the task 0.
  std::string task_name() const;
  /// This name without its job, replica and task.
  DeviceName within_task() const { return {.type = type, .index = index}; }

  /// Whether `device` agrees with every part that this name gives.
  bool selects(const DeviceName& device) const;

  friend bool operator==(const DeviceName&, const DeviceName&) = default;
};

inline constexpr std::string_view local_task = "/job:localhost/task:0";

/// The full name that `device` has on `task`.
std::string full_name_on(std::string_view task, const DeviceName& device);

/// The task that the name of a device gives, or nothing.
std::string task_of(std::string_view device);
/// The name as a node knows it: its type and index alone.
std::string without_task(std::string_view device);

std::string to_string(const DeviceName& name);

}  // namespace troupe

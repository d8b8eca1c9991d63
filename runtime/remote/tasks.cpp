#include "runtime/remote/tasks.hpp"

#include <algorithm>

#include "devices/ops/communication/transfer.hpp"
#include "messages/device_name.hpp"
#include "messages/fail.hpp"

namespace troupe {

std::string task_of(std::string_view device) {
  // Most eager ops name no task, and parsing would double their cost.
  const auto has = [&](std::string_view word) { return device.find(word) != device.npos; };
  if (!has("job") && !has("task") && !has("replica")) return {};
  return DeviceName::parse(device).task_name();
}

std::string without_task(std::string_view device) {
  return device.empty() ? "" : to_string(DeviceName::parse(device).within_task());
}

// A malformed name or key is left for the node that has it to fail on, which says where it is.
NamedTasks NamedTasks::in(const Graph& graph) {
  NamedTasks tasks;
  for (const GraphNode& node : graph.nodes) {
    attempt([&] {
      if (std::string task = task_of(node.device); !task.empty()) tasks.places.insert(task);
    });
  }
  for_each_node(graph,
                [&](const GraphNode& node) { tasks.add_transfer(node.op, node.attributes); });
  return tasks;
}

void NamedTasks::add_transfer(std::string_view op, const Attributes& attributes) {
  if (op != "Send" && op != "Recv") return;
  attempt([&] { transfers.insert(tasks_of_transfer(transfer_key(attributes))); });
}

bool NamedTasks::has_remote() const {
  return places.size() > places.count(std::string(local_task)) ||
         std::ranges::any_of(transfers, [](const auto& ends) {
           return ends.first != local_task || ends.second != local_task;
         });
}

}  // namespace troupe

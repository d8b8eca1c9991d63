#include "actors/eager/named_tasks.hpp"

#include <algorithm>

#include "devices/ops/communication/transfer.hpp"
#include "messages/core/device_name.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

// A malformed name or key is ignored here. Its node fails later, with an error that names the node.
NamedTasks NamedTasks::in(const Graph& graph) {
  NamedTasks tasks;
  for (const GraphNode& node : graph.nodes) {
    catch_status([&] {
      if (std::string task = task_of(node.device); !task.empty()) tasks.placements.insert(task);
    });
  }
  for_each_node(graph,
                [&](const GraphNode& node) { tasks.add_transfer(node.op, node.attributes); });
  return tasks;
}

void NamedTasks::add_transfer(std::string_view op, const Attributes& attributes) {
  if (op != "Send" && op != "Recv") return;
  catch_status([&] { transfers.insert(tasks_of_transfer(transfer_key(attributes))); });
}

bool NamedTasks::has_remote() const {
  return placements.size() > placements.count(std::string(local_task)) ||
         std::ranges::any_of(transfers, [](const auto& ends) {
           return ends.first != local_task || ends.second != local_task;
         });
}

}  // namespace troupe

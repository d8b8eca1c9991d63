#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "devices/core/device.hpp"
#include "devices/core/variable_storage.hpp"
#include "messages/graph/module.hpp"

namespace troupe {

/// Cuts a graph that runs for its effects into parts that share no variable, table or computed
/// value. Those that touch no variable or table are left out.
std::vector<Graph> independent_parts(const Graph& graph);

/// Runs graphs on the host while a model loads, and keeps what they write.
class Initialiser {
 public:
  /// The limit for all runs together.
  static constexpr std::chrono::seconds time_limit{60};

  /// Changes nothing if it throws.
  void run(const Graph& graph);
  VariableValues values() const;

 private:
  DevicePtr host_;
  std::map<std::string, VariableStoragePtr> storages_;
  std::chrono::steady_clock::duration time_left_ = time_limit;
};

}  // namespace troupe

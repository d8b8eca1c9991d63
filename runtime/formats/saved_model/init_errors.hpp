#pragma once

#include <map>
#include <set>
#include <string>

#include "messages/graph/graph.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// The variables and tables that did not get their values while a model loaded, and why.
class InitErrors {
 public:
  /// Records `status` for every variable and table in `graph`, which was to initialise them.
  void add(const Graph& graph, const Status& status);

  /// Throws the error of the first variable or table in `graph` that has one.
  void require_none_in(const Graph& graph) const;
  /// The unsupported ops in `graph`, and in the initialisers of its variables and tables.
  std::set<std::string> unsupported_for(const Graph& graph) const;

 private:
  struct InitError {
    Status status;
    std::set<std::string> unsupported;
  };

  std::map<std::string, std::shared_ptr<const InitError>> init_errors_;
};

/// The names of the variables and tables in `graph`, at any depth.
std::set<std::string> handle_names(const Graph& graph);

}  // namespace troupe

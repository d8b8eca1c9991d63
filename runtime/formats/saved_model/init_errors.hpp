#pragma once

#include <map>
#include <set>
#include <string>

#include "messages/graph.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// The variables and tables that did not get their values while a model loaded, and why.
class InitErrors {
 public:
  /// For all those in `graph`, which was to set them.
  void add(const Graph& graph, const Status& status);

  /// Throws the fault of the first one in `graph` that has one.
  void require_none_in(const Graph& graph) const;
  /// The ops that Troupe lacks, in `graph` and in whatever was to set those in it.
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

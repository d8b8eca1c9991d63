#pragma once

#include "commands.hpp"

namespace troupe::cli {

/// The call that `run`'s flags describe, with its model loaded and its input files read.
struct Invocation {
  explicit Invocation(const RunFlags& flags);

  /// Writes the outputs that the flags name.
  void save(const NamedTensors& outputs) const;

  Context context;
  Function function;
  NamedTensors inputs;
  Bindings files;
};

/// The full name of `device` on `task`.
std::string on_task(const std::string& task, const std::string& device);

}  // namespace troupe::cli

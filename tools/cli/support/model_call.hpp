#pragma once

#include "support/flags.hpp"

namespace troupe::cli {

/// The file name that prints an output instead of saving it.
inline constexpr std::string_view standard_output = "-";

/// The call that `run`'s flags describe, with its model loaded and its input files read.
struct ModelCall {
  /// With `generates_inputs`, the caller will add those that have no file.
  explicit ModelCall(const RunFlags& flags, bool generates_inputs = false);

  /// Writes the outputs that the flags give a file.
  void save(const NamedTensors& outputs) const;

  Context context;
  Function function;
  NamedTensors inputs;
  Bindings files;
};

/// The full name of `device` on `task`.
std::string on_task(const std::string& task, const std::string& device);

}  // namespace troupe::cli

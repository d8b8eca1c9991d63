#pragma once

#include <memory>
#include <string_view>

#include "troupe/function.hpp"

namespace troupe {

/// A SavedModel on one device, with variables of its own. Copies share them.
class TROUPE_API Model {
 public:
  /// `device` is a name such as "GPU:0" or "/job:worker/task:1/device:CPU:0". Where it leaves the
  /// type open, the CPU is taken. Another node is sent all that it needs, and reads no file.
  Model(const Context& context, const SavedModel& saved, std::string_view device = "",
        Timeout timeout = default_timeout);

  /// Throws NotFound for an unknown name, and Unimplemented if it has unsupported ops.
  Function signature(std::string_view name = "serving_default") const;

  /// The signature as a function on this model's variables, for handles, traces and the context's
  /// library. Inputs and outputs are in the signature's order.
  GraphFunction graph_function(std::string_view name = "serving_default") const;

  /// The variables as the calls that have ended left them.
  NamedTensors variables(Timeout timeout = default_timeout) const;

 private:
  friend struct Access;

  SavedModel saved_;
  std::shared_ptr<ModelInstance> instance_;
};

}  // namespace troupe

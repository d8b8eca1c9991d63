#pragma once

#include <cstdlib>
#include <string_view>

#include "messages/support/fail.hpp"

namespace troupe {

/// Reads the environment variable `name`, which is "on", "off" or not set.
inline bool env_flag(const char* name, bool by_default) {
  const char* setting = secure_getenv(name);
  if (setting == nullptr || *setting == '\0') return by_default;
  const std::string_view choice = setting;
  require(choice == "on" || choice == "off", "{} must be on or off, got '{}'", name, choice);
  return choice == "on";
}

inline bool wants_fusion() {
  return env_flag("TROUPE_FUSION", true);
}

/// Whether a GPU may use TF32, which rounds the operands of float32 matmuls to 11 bits.
inline bool allows_tf32() {
  return env_flag("TROUPE_TF32", false);
}

}  // namespace troupe

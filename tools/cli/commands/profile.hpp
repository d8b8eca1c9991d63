#pragma once

#include "support/model_call.hpp"

namespace troupe::cli {

/// Repeats the call for `duration`, and prints where a median call's time goes: by op, and by node.
void print_profile(ModelCall& call, Timeout duration, bool as_json);

}  // namespace troupe::cli

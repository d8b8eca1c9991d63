#pragma once

#include "troupe/environment.hpp"
#include "troupe/options.hpp"
#include "troupe_config.pb.h"

namespace troupe::c_api {

/// The devices and threads that a ConfigProto asks for. Sessions and contexts that ask for the same
/// share them.
Environment environment_for(const schema::Config& config);

/// A protocol buffer's timeout, or `fallback` where it sets none. Programs that were written for
/// TensorFlow expect no limit, so the usual five minutes would cut their work short.
Timeout timeout_from(std::int64_t milliseconds, Timeout fallback = std::chrono::days(7));

}  // namespace troupe::c_api

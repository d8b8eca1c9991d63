#pragma once

#include <functional>
#include <string>

#include "messages/support/fail.hpp"

namespace troupe {

/// A node's event log. Without a sink, it discards the events.
class Log {
 public:
  using Sink = std::function<void(const char*, const std::string&, const std::string&)>;

  Log() = default;
  explicit Log(Sink sink) : sink_(std::move(sink)) {}

  /// A sink that fails must not take the node with it.
  void operator()(const char* event, const std::string& subject, const std::string& reason) const {
    if (sink_) catch_status([&] { sink_(event, subject, reason); });
  }

 private:
  Sink sink_;
};

}  // namespace troupe

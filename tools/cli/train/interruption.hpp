#pragma once

#include <thread>

namespace troupe::cli {

/// Turns SIGINT and SIGTERM into a request to stop. Another one, a second or more later, ends the
/// process at once. It must be made before any other thread, so that all inherit its signal mask.
class Interruption {
 public:
  Interruption();

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::jthread listener_;
};

}  // namespace troupe::cli

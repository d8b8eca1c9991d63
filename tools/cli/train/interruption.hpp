#pragma once

#include <thread>

namespace troupe::cli {

/// Turns any signal that would end the process into a request to stop. A second SIGINT or SIGTERM,
/// a second or more after the first, ends it at once. It must be made before any other thread.
class Interruption {
 public:
  Interruption();

  std::stop_token token() const { return source_.get_token(); }
  /// Also asks to stop if this thread has printed to a pipe whose reader has gone.
  void notice_closed_pipe();

 private:
  std::stop_source source_;
  std::jthread listener_;
};

}  // namespace troupe::cli

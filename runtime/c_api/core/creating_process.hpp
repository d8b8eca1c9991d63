#pragma once

#include <unistd.h>

namespace troupe::c_api {

/// The process in which an object was made. A child of `fork` inherits the object without its
/// threads, and must abandon it, because its destructor would wait for them for ever.
class CreatingProcess {
 public:
  bool is_current() const { return id_ == getpid(); }

 private:
  pid_t id_ = getpid();
};

}  // namespace troupe::c_api

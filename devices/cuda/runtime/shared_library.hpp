#pragma once

#include <dlfcn.h>

#include <string>

#include "messages/support/fail.hpp"

namespace troupe::cuda {

/// One of NVIDIA's libraries. They are large, so each is loaded when a GPU first needs it, and a
/// machine without one need not have them. It stays loaded. Failures are FailedPrecondition.
class SharedLibrary {
 public:
  SharedLibrary(std::string_view name, int major_version)
      : file_(fmt::format("lib{}.so.{}", name, major_version)),
        handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
      fail(Code::failed_precondition, "cannot load {}; add its folder to LD_LIBRARY_PATH", file_);
    }
  }

  template <class Function>
  void bind(Function& entry, const char* name) const {
    entry = reinterpret_cast<Function>(dlsym(handle_, name));
    if (entry == nullptr) fail(Code::failed_precondition, "{} lacks {}", file_, name);
  }

 private:
  std::string file_;
  void* handle_;
};

}  // namespace troupe::cuda

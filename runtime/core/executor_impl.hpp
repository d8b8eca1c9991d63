#pragma once

#include "actors/calls/executor_handle.hpp"
#include "troupe/executor.hpp"

namespace troupe {

class ContextImpl;

struct [[gnu::visibility("hidden")]] Executor::Impl {
  Impl(std::shared_ptr<ContextImpl> its_context, Mode its_mode);
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { handle->release(); }

  std::shared_ptr<ContextImpl> context;
  Mode mode;
  ExecutorHandlePtr handle;
};

}  // namespace troupe

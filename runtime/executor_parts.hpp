#pragma once

#include "actors/job_queue.hpp"
#include "troupe/executor.hpp"

namespace troupe {

class ContextCore;

struct [[gnu::visibility("hidden")]] Executor::Parts {
  Parts(std::shared_ptr<ContextCore> context, Mode its_mode);
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() { queue->release(); }

  std::shared_ptr<ContextCore> core;
  Mode mode;
  JobQueuePtr queue;
};

}  // namespace troupe

#pragma once

#include "actors/support/thread_pool.hpp"
#include "actors/training/trainer_host.hpp"
#include "troupe/training_worker.hpp"

namespace troupe {

struct [[gnu::visibility("hidden")]] TrainingWorker::Impl {
  Environment environment;
  SavedModel saved;
  std::string address;
  std::shared_ptr<ThreadPool> reader = std::make_shared<OwnThreadPool>(1);
  std::shared_ptr<TrainerHost> host = std::make_shared<TrainerHost>();
  TrainerActor trainer;
};

}  // namespace troupe

// Prints what the launcher's variables give a process, or uses the cluster of TF_CONFIG.
#include <iostream>
#include <troupe/cluster_spec.hpp>

#include "launch/launcher.hpp"
#include "support/json.hpp"
#include "train/placement.hpp"

namespace troupe::cli {
namespace {

Json placement_with(const Json& given) {
  TrainFlags flags;
  flags.model = "model";
  flags.device = given.value("device", "");
  flags.save = given.value("save", "");
  flags.listen = given.value("listen", "");
  flags.advertise = given.value("advertise", "");
  flags.coordinator = given.value("coordinator", "");
  flags.job = given.value("job", "");
  flags.insecure = given.value("insecure", false);
  flags.has_workers_flag = given.contains("workers");
  if (given.contains("etcd")) flags.etcd = {given.value("etcd", "")};
  const std::optional<Placement> found = find_placement(flags);
  if (!found) return {};
  select_gpu(*found, flags);
  return {{"launcher", found->launcher},
          {"rank", found->rank},
          {"size", found->size},
          {"local_rank", found->local_rank},
          {"local_size", found->local_size},
          {"listen", found->listen},
          {"advertise", found->advertise},
          {"coordinator", found->coordinator},
          {"nodes", found->nodes},
          {"job", found->job},
          {"threads", threads_of(*found, flags)},
          {"gpus", environment_variable("CUDA_VISIBLE_DEVICES")}};
}

/// Passes a number through all tasks, each of which doubles it.
Json use_cluster() {
  const std::shared_ptr<Context> context = context_from_tf_config();
  TensorHandle value = context->tensor({1.0F});
  for (const std::string& task : context->tasks()) {
    value = context->execute("AddV2", {value, value}, {}, {.device = task})[0];
  }
  return {{"tasks", context->tasks()}, {"value", value.get().values<float>()[0]}};
}

}  // namespace
}  // namespace troupe::cli

/// The argument is "context", or else `train`'s flags as a JSON object.
int main(int argc, char** argv) {
  using namespace troupe::cli;
  try {
    const std::string argument = argc > 1 ? argv[1] : "{}";
    std::cout << to_line(argument == "context" ? use_cluster()
                                               : placement_with(Json::parse(argument)));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

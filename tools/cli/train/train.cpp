#include "support/descriptor_limit.hpp"
#include "support/output_paths.hpp"
#include "train/job.hpp"
#include "train/rank.hpp"

namespace troupe::cli {

void train(const TrainFlags& flags) {
  check_output_paths(flags);
  raise_descriptor_limit();
  const std::optional<Placement> placement = find_placement(flags);
  if (placement) select_gpu(*placement, flags);
  Interruption interruption;
  if (placement) {
    TrainFlags own = flags;
    own.threads = threads_of(*placement, flags);
    return run_rank(own, *placement, interruption);
  }
  if (!flags.etcd.empty()) {
    throw Error(
        Code::invalid_argument,
        "with --etcd, each process is one worker, so it takes neither --workers nor --connect");
  }
  const JobInputs inputs(flags);
  Checkpoints checkpoints(flags, inputs.saved, inputs.data);
  Job(flags, inputs, checkpoints, interruption).run();
}

}  // namespace troupe::cli

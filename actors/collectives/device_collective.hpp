#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "actors/collectives/launch_queue.hpp"
#include "actors/collectives/phase.hpp"

namespace troupe {

class HostCollective;

/// One rank's progress through a collective whose tensors are on an accelerator. It is a series of
/// preflights, which are small all-reduces on the host, around one launch:
///
/// 1. Members compare signatures. Unless all tensors are on accelerators, they use the host.
/// 2. Rank 0 gives the collective its sequence number.
/// 3. The epoch's first collective also forms the communicator, or finds that there can be none.
/// 4. The LaunchQueue launches it.
/// 5. Members confirm success, because a rank that aborts lets its peers finish with garbage.
/// 6. They confirm again, because a rank may confirm and then abort while a slower one still runs.
class DeviceCollective : public std::enable_shared_from_this<DeviceCollective> {
 public:
  struct Preflight {
    CollectivePhase::Array contribution;
  };
  /// Work that is too slow for a handler.
  struct Job {
    std::function<void()> work;
  };
  /// Nothing is to be done until `wake` is called.
  struct Launched {};
  /// The input has been copied to the host, and a HostCollective takes over.
  struct StagedOnHost {
    Collective request;
  };
  struct Finished {
    Tensor result;
  };
  using Step = std::variant<Preflight, Job, Launched, StagedOnHost, Finished>;

  /// Without a queue it goes through the host. `wake` is bound by the rules of Communicator::Done.
  DeviceCollective(Collective request, LaunchQueue* launch_queue, std::function<void()> wake);

  /// Returns the next step. If the last one was a preflight, `ended` is what ran it.
  Step next(const HostCollective* ended);

 private:
  /// What the last step was.
  enum class Stage : std::uint8_t {
    start,
    signatures,
    sequence_number,
    identifying,
    identities,
    making_unique_id,
    unique_id,
    launch,
    confirmation,
    second_confirmation,
    download,
  };

  Step compare_signatures();
  Step agree_on_order(const HostCollective& preflight);
  Step identify();
  Step share_unique_id(const Tensor& identities);
  Step enqueue();
  Step confirm();
  Step download();
  Step preflight_step(Stage stage, CollectivePhase::Array contribution);
  Step run_on_runner(Stage stage, std::function<void(DeviceCollective&)> work);

  Collective request_;
  /// Only handlers may use the queue, because a job may outlast it.
  LaunchQueue* launch_queue_;
  std::function<void()> wake_;
  Stage stage_ = Stage::start;
  int root_ = 0;
  std::int64_t sequence_number_ = 0;
  /// What a job has prepared for the next preflight.
  Tensor contribution_;
  Status launch_status_;
};

}  // namespace troupe

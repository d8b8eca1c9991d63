#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "actors/collectives/act.hpp"
#include "actors/collectives/convoy.hpp"

namespace troupe {

class Walk;

/// One rank's progress through a collective whose tensors are on an accelerator. It is a series of
/// roll calls around one launch:
///
/// 1. Members compare their terms, and learn whether all are prepared. If not, they use the host.
/// 2. Rank 0 gives the collective its ticket.
/// 3. The first of an epoch also forms the communicator, or finds that there can be none.
/// 4. The convoy launches it.
/// 5. Members confirm that it has succeeded. A rank that aborts lets its peers finish with garbage.
/// 6. They answer once more, since a rank may confirm and then abort while a slower one still runs.
class Passage : public std::enable_shared_from_this<Passage> {
 public:
  struct RollCall {
    Act::Array answers;
  };
  /// For a runner.
  struct Job {
    std::function<void()> work;
  };
  /// Nothing is to be done until `wake` is called.
  struct Underway {};
  /// The collective is to be walked like any other.
  struct OnHost {
    Collective request;
  };
  struct Arrived {
    Tensor result;
  };
  using Step = std::variant<RollCall, Job, Underway, OnHost, Arrived>;

  /// Without a convoy it goes through the host. `wake` is bound by the rules of Communicator::Done.
  Passage(Collective request, Convoy* convoy, std::function<void()> wake);

  /// What follows the last step. `ended` is its walk, if that was a roll call.
  Step next(const Walk* ended);

 private:
  /// What the last step was.
  enum class Stage : std::uint8_t {
    start,
    offer,
    ticket,
    identifying,
    census,
    inviting,
    invitation,
    launch,
    confirmation,
    all_clear,
    download,
  };

  Step offer();
  Step ask_for_ticket(const Walk& offer);
  Step identify();
  Step invite(const Tensor& census);
  Step board();
  Step confirm();
  Step download();
  Step call_roll(Stage stage, Act::Array answers);
  Step hand_off(Stage stage, std::function<void(Passage&)> work);

  Collective request_;
  /// For handlers only: a job may outlast it.
  Convoy* convoy_;
  std::function<void()> wake_;
  Stage stage_ = Stage::start;
  int root_ = 0;
  std::int64_t ticket_ = 0;
  /// What a job has prepared for the next roll call.
  Tensor answers_;
  Status launch_status_;
};

}  // namespace troupe

#pragma once

#include "runtime/eager/dispatcher.hpp"
#include "runtime/function_table.hpp"

namespace troupe {

class SessionHandle;

/// A request that runs in this process, some time after it was made.
class EagerJob final : public Job {
 public:
  /// `call` has all but its function and inputs. `function` is the request's, if it has one.
  /// `ended` is called once the outputs are published, and must neither wait nor throw.
  EagerJob(std::shared_ptr<const Dispatcher> dispatcher, const Request& request,
           DefinitionPtr function, Call call, Slots outputs,
           std::function<void(const Status&)> ended = {});

  std::optional<Call> begin() override;
  void end(Outcome outcome) override;

 private:
  std::shared_ptr<const Dispatcher> dispatcher_;
  OwnedRequest request_;
  InstancePtr instance_;
  Slots outputs_;
  Call call_;
  std::function<void(const Status&)> ended_;
};

/// Handing a brief op to another thread costs more than running it, so an idle executor lets its
/// caller do that. False for an op that fails, which is queued after all, to fail again in its
/// place.
bool ran_ahead_of_queue(const Dispatcher& dispatcher, const Request& request,
                        std::span<const SlotPtr> outputs);

/// Begins `job` on this thread, without a queue, and does not wait for its end.
void run_at_once(SessionHandle& session, JobPtr job);

}  // namespace troupe

#include "actors/caf/send.hpp"

#include <array>
#include <boost/container/static_vector.hpp>
#include <caf/execution_unit.hpp>
#include <caf/scheduled_actor.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>

#include "messages/support/simulator.hpp"

namespace troupe {
namespace {

// Together these limits bound how long a thread is kept from its own work.
constexpr std::size_t max_resumptions = 32;
constexpr std::size_t max_messages_per_resumption = 16;

// Asking for the name costs a tenth of a dynamic_cast across CAF's hierarchy.
bool is_ours(caf::resumable& job) {
  return job.subtype() == caf::resumable::scheduled_actor &&
         std::string_view(static_cast<caf::scheduled_actor&>(job).name())
             .starts_with(actor_name_prefix);
}

class InlineScheduler final : public caf::execution_unit {
 public:
  /// It is never destroyed, because a program's static context ends after the main thread's
  /// thread-local objects, and still sends messages then. It owns no memory that could leak.
  static InlineScheduler& current() {
    alignas(InlineScheduler) thread_local std::array<std::byte, sizeof(InlineScheduler)> storage;
    thread_local auto* const unit = new (storage.data()) InlineScheduler;
    return *unit;
  }

  void exec_later(caf::resumable* job) override {
    if (jobs_.size() < max_resumptions && is_ours(*job)) {
      jobs_.push_back(job);
    } else {
      system().scheduler().enqueue(job);
    }
  }

  void deliver(caf::abstract_actor& receiver, caf::mailbox_element_ptr message) {
    // Called from a handler that this thread is running: the loop below it takes the job.
    if (system_ != nullptr) {
      return receiver.enqueue(std::move(message),
                              system_ == &receiver.home_system() ? this : nullptr);
    }
    system_ = &receiver.home_system();
    receiver.enqueue(std::move(message), this);
    // Resuming a job appends to the list.
    for (std::size_t next = 0; next < jobs_.size();) resume(jobs_[next++]);
    jobs_.clear();
    system_ = nullptr;
  }

 private:
  void resume(caf::resumable* job) {
    if (job->resume(this, max_messages_per_resumption) == caf::resumable::resume_later) {
      system().scheduler().enqueue(job);
    } else {
      intrusive_ptr_release(job);
    }
  }

  boost::container::static_vector<caf::resumable*, max_resumptions> jobs_;
};

}  // namespace

void enqueue_inline(caf::abstract_actor& receiver, caf::mailbox_element_ptr message) {
  if (Simulator* simulator = Simulator::current(); simulator && !simulator->allows_inline()) {
    return receiver.enqueue(std::move(message), nullptr);
  }
  InlineScheduler::current().deliver(receiver, std::move(message));
}

}  // namespace troupe

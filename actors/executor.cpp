#include <deque>

#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// Runs calls one after the other. After a failure it refuses calls with side effects, until a sync
/// has reported that failure, so that no training step builds on one that was lost.
class Executor final : public State<ExecutorActor> {
 public:
  static constexpr const char* name = "troupe.executor";
  static constexpr std::size_t max_queued = 1024;

  Executor(Self self, ServicesPtr services, SessionActor session)
      : State(self, std::move(services)), session_(std::move(session)) {}

  Behavior behavior() {
    return {
        [this](Enqueue& enqueue) { admit(std::move(enqueue.call)); },
        [this](const CallEnded& ended) {
          running_.reset();
          note(ended.status);
          start_next();
        },
        [this](const Cancel& cancel) {
          if (running_ == cancel.call) send(session_, cancel);
          withdraw([&](const Call& call) { return call.id == cancel.call; }, cancel.reason);
        },
        [this](const Wake& wake) {
          silence(wake);
          withdraw([&](const Call& call) { return call.deadline <= now(); },
                   {Code::deadline_exceeded, "the calls before it did not finish in time"});
          for (const Call& call : queue_) {
            if (call.reply) set_alarm(call.deadline);
          }
        },
    };
  }

 private:
  /// A call that was withdrawn keeps its place, without a reply, so that its failure affects the
  /// calls after it and not those before.
  struct Entry : Call {
    Status withdrawn;
  };

  void admit(Call call) {
    if (queue_.size() >= max_queued) {
      const Status full{Code::resource_exhausted, fmt::format("{} calls are queued", max_queued)};
      if (call.function) note(full);
      return call.reply->deliver({full});
    }
    set_alarm(call.deadline);
    queue_.push_back({std::move(call)});
    start_next();
  }

  template <class Predicate>
  void withdraw(const Predicate& applies, const Status& reason) {
    for (Entry& entry : queue_) {
      if (!entry.reply || !applies(entry)) continue;
      if (entry.function) entry.withdrawn = reason;
      std::exchange(entry.reply, {})->deliver({reason});
    }
  }

  void note(const Status& status) {
    if (failure_.ok()) failure_ = status;
  }

  void start_next() {
    while (!running_ && !queue_.empty()) {
      Entry next = std::move(queue_.front());
      queue_.pop_front();
      if (!next.reply) {
        note(next.withdrawn);
      } else if (!next.function) {
        next.reply->deliver({std::exchange(failure_, {})});
      } else if (!failure_.ok() && next.function->has_side_effects()) {
        next.reply->deliver({{failure_.code, "an earlier call failed: " + failure_.message}});
      } else {
        start(next);
      }
    }
  }

  void start(Call& call) {
    running_ = call.id;
    call.reply = std::make_shared<Reply>(
        [courier = courier(), executor = handle(), reply = call.reply](Outcome outcome) {
          CallEnded ended{outcome.status};
          reply->deliver(std::move(outcome));
          courier.send(executor, std::move(ended));
        });
    send(session_, Start{std::move(call)});
  }

  void on_exit(const Status& reason) override {
    withdraw([](const Call&) { return true; }, reason);
  }

  SessionActor session_;
  std::deque<Entry> queue_;
  std::optional<CallId> running_;
  Status failure_;
};

}  // namespace

ExecutorActor spawn_executor(caf::local_actor& parent, ServicesPtr services, SessionActor session) {
  return parent.spawn<Hosted<Executor>>(std::move(services), std::move(session));
}

}  // namespace troupe

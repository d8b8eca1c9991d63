// How a trainer sends its state, and receives another's.
#include "actors/training/trainer_state.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"

namespace troupe {

void TrainerState::take_snapshot(const job::Serve& order,
                                 std::function<void(const Status&, Snapshot&)> after) {
  const auto snapshot = std::make_shared<Snapshot>(Snapshot{version_});
  compute(
      [=, replica = replica_] {
        snapshot->variables = order.is_digest
                                  ? TensorsByName{{"", Tensor::scalar(replica->digest())}}
                                  : replica->values(order.theirs.exists());
      },
      [snapshot, after = std::move(after)](WorkDone& done) { after(done.status, *snapshot); });
}

void TrainerState::serve(const job::Serve& order) {
  take_snapshot(order, [this, token = order.token](const Status& status, const Snapshot& snapshot) {
    if (!status.ok()) return followers_.remove(token);
    followers_.start_with(token, snapshot, now());
  });
}

void TrainerState::answer_snapshot_request() {
  const Promise<Snapshot> request = std::exchange(snapshot_request_, {});
  if (!version_.exists()) {
    request.set_status({Code::unavailable, "the worker has no state yet"});
    return start_work();
  }
  take_snapshot({}, [request](const Status& status, Snapshot& snapshot) {
    if (!status.ok()) return request.set_status(status);
    request.set_value(std::move(snapshot));
  });
}

void TrainerState::begin_receiving(const job::Receive& order) {
  require(replica_ && !inputs_, "it is not ready to receive a state");
  LinkPtr link = order.donor.host.empty()
                     ? accept_link(order.token, is_local_)
                     : env().transport->connect(order.donor, order.token, events_for(order.token));
  receiving_ = std::make_shared<Receiving>(Receiving{order.token, {std::move(link), budget_}});
}

void TrainerState::apply_received() {
  const auto end = [this](const Status& status) {
    tell(job::Received{status, version_});
    receiving_.reset();
  };
  if (!receiving_->failure.ok()) return end(receiving_->failure);
  std::optional<StateReceiver::Item> item = receiving_->receiver.take();
  if (!item) return;
  // The replica's version must follow its values, even if the transfer has been dropped by then.
  const auto after = [this, transfer = std::weak_ptr(receiving_)](StateVersion version) {
    return [=, this](const WorkDone& done) {
      if (done.status.ok()) reach(version, {});
      const std::shared_ptr<Receiving> going_on = transfer.lock();
      if (going_on && done.status.ok()) going_on->receiver.acknowledge();
      if (going_on && !done.status.ok()) going_on->failure = done.status;
    };
  };
  std::visit(Overloaded{
                 [&](Snapshot& snapshot) {
                   compute([replica = replica_,
                            values = std::move(snapshot.variables)] { replica->restore(values); },
                           after(snapshot.version));
                 },
                 [&](job::Replay& step) {
                   if (step.before != version_) return end({Code::data_loss, "a step is missing"});
                   call(replica_->train(), replica_->train_spec(), step.tensors,
                        {.tape = std::make_shared<CollectiveTape>(step.tensors)},
                        after(step.after));
                 },
                 [&](job::End& /*end*/) { end({}); },
             },
             *item);
}

}  // namespace troupe

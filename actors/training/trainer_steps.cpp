// How a trainer takes the steps of an epoch.
#include "actors/support/spawn.hpp"
#include "actors/training/trainer_state.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "devices/plan/execute/recorded_group.hpp"
#include "messages/codecs/metadata_codec.hpp"
#include "troupe_rpc.pb.h"

namespace troupe {

bool TrainerState::join_group() {
  if (member_ || inputs_->epoch().size == 1) return true;
  if (!join_ || join_->epoch != inputs_->epoch().epoch) return false;
  member_status_ = std::make_shared<MemberStatus>();
  member_ = spawn_member(shared_env(), join_->join, member_status_);
  self_->monitor(member_);
  send(session_, AttachMember{std::exchange(join_, {})->join, member_});
  return true;
}

std::size_t TrainerState::bytes_to_record() const {
  // A GPU's plan may leave collectives out, and uses the memory of their results again.
  if (!replica_->is_on_host()) return 0;
  if (followers_.are_following()) return SIZE_MAX;
  return inputs_->epoch().size > 1 ? bytes_worth_replaying() : 0;
}

void TrainerState::take_step() {
  StepInputs::Step step = inputs_->take();
  if (!step.status.ok()) return fail_epoch(step.status);
  const job::Begin& epoch = inputs_->epoch();
  const std::size_t to_record = bytes_to_record();
  const bool is_alone = epoch.size == 1;
  TensorsByName inputs =
      inputs_for(step.share, is_alone && to_record > 0 ? recorded_group_key : training_group_key);
  inputs.merge(step.rows.value());
  CallContext context{.tape = std::make_shared<CollectiveTape>(to_record)};
  if (epoch.collects_metadata) context.collector = std::make_shared<MetadataCollector>();
  const job::StepDone result{{term_, epoch.epoch, version_.step + 1},
                             epoch.rank,
                             epoch.size,
                             step.share.batch_rows,
                             "",
                             step.sent_ns};
  const auto after = [this, result, inputs, collector = context.collector,
                      permitted_at = step.permitted_at.value()](WorkDone& done) mutable {
    end_step(result, std::move(inputs), done, collector.get(), permitted_at);
  };
  step_ = {.tape = context.tape};
  step_->call = call(replica_->train(), replica_->train_spec(), inputs, std::move(context), after);
}

void TrainerState::end_step(job::StepDone result, TensorsByName inputs, WorkDone& done,
                            MetadataCollector* collector, TimePoint permitted_at) {
  const RunningStep step = std::exchange(step_, {}).value();
  if (!done.status.ok()) {
    // Without its member, a step fails for the lack of a group, which is not the cause.
    const bool has_lost_member = member_ && member_status_->ended().has_failed();
    if (!step.cancel_at)
      fail_epoch(has_lost_member ? member_status_->ended().status() : done.status);
    return;
  }
  std::optional<TensorsByName> recorded = step.tape->take();
  if (recorded) recorded->merge(inputs);
  result.tensors = outputs_of(replica_->train_spec(), std::move(done.outputs));
  followers_.keep_result(result);
  reach(result.version, std::move(recorded));
  if (collector != nullptr) {
    schema::Metadata metadata;
    encode_metadata(collector->take(), permitted_at, metadata);
    result.metadata = metadata.SerializeAsString();
  }
  tell(std::move(result));
}

void TrainerState::fail_epoch(const Status& reason) {
  end_epoch();
  tell(job::Failed{reason});
}

void TrainerState::end_epoch() {
  inputs_.reset();
  if (member_) end_actor(std::exchange(member_, {}), {Code::aborted, "its epoch has ended"});
  if (!step_ || step_->cancel_at) return;
  step_->cancel_at = step_->tape->has_begun() ? now() + seal_grace : now();
  check_deadlines();
}

}  // namespace troupe

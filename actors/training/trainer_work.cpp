// How a trainer takes turns with its replica: loading it, evaluating, and reading rows.
#include "actors/rpc/remote_ref.hpp"
#include "actors/training/trainer_state.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

void TrainerState::advance() {
  if (const auto due = followers_.drop_overdue(now(), timeout_)) set_alarm(*due);
  if (!after_work_) start_work();
  for (const std::uint64_t token : followers_.take_caught_up()) tell(job::CaughtUp{token});
  if (!after_read_ && host_) start_read();
  if (host_) host_->update(link_ != nullptr, term_, version_);
}

void TrainerState::start_work() {
  if (seal_) report({}, std::exchange(seal_, {})->repeats_results);
  if (load_) return load();
  if (const auto order = followers_.start_transfers(version_, now())) return serve(*order);
  if (snapshot_request_) return answer_snapshot_request();
  if (receiving_) return apply_received();
  if (!evaluations_.empty()) return evaluate();
  if (inputs_ && join_group() && inputs_->is_ready() && followers_.allow_step()) take_step();
}

void TrainerState::compute(Task work, AfterWork after) {
  after_work_ = std::move(after);
  env().compute->post([self = handle(), budget = budget_, work = std::move(work)] {
    send_inline(self, WorkDone{catch_status([&] {
                  const MemoryBudget::Scope charged(budget);
                  work();
                })});
  });
}

CallId TrainerState::call(const std::shared_ptr<BoundFunction>& function,
                          const job::FunctionSpec& spec, const TensorsByName& inputs,
                          CallContext context, AfterWork after) {
  after_work_ = std::move(after);
  const auto result =
      Promise<StepResult>::make([self = handle()](const Status& status, StepResult& ended) {
        send_inline(self, WorkDone{status, std::move(ended.outputs)});
      });
  const CallId id = context.id = next_id();
  context.deadline = now() + timeout_;
  context.budget = budget_;
  const Status refusal = catch_status([&] {
    send(session_,
         StartCall{{std::move(context), function, arguments_of(spec, inputs), true, result}});
  });
  if (!refusal.ok()) result.set_status(refusal);
  return id;
}

void TrainerState::load() {
  const auto loaded = std::make_shared<std::optional<Replica>>();
  timeout_ = std::clamp<TimePoint::duration>(std::chrono::nanoseconds(load_->timeout_ns),
                                             std::chrono::milliseconds(1), max_timeout);
  require(!version_.exists(), "it has a replica already");
  compute([loaded, order = *std::exchange(load_, {}), env = shared_env(),
           is_trusted = is_local_] { loaded->emplace(order, *env, is_trusted); },
          [this, loaded, token = token_](const WorkDone& done) {
            if (done.status.ok()) replica_ = {loaded, &loaded->value()};
            if (token == token_) report(done.status, false);
          });
}

void TrainerState::report(const Status& status, bool repeats_results) {
  if (repeats_results) {
    for (const auto& [version, result] : followers_.kept_results()) tell(result);
  }
  tell(job::Report{status, replica_ != nullptr, host_ && host_->rows, version_});
}

void TrainerState::reach(const StateVersion& version, std::optional<TensorsByName> step) {
  std::optional<job::Replay> replay;
  if (step) replay = {version_, version, std::move(*step)};
  followers_.advance(std::move(replay), now());
  followers_.limit_last_step(bytes_worth_replaying());
  version_ = version;
  evaluate_.reset();
  if (!drain_hold_) drain_hold_ = env().drain_gate->hold();
}

std::size_t TrainerState::bytes_worth_replaying() const {
  return replica_->written_bytes() < min_bytes_to_replay ? 0 : replica_->written_bytes() / 4;
}

void TrainerState::read_rows(std::function<TensorsByName()> read,
                             std::function<void(RowsRead&)> after) {
  after_read_ = std::move(after);
  host_->reader->post([self = handle(), read = std::move(read)] {
    RowsRead result;
    result.status = catch_status([&] { result.rows = read(); });
    send_inline(self, std::move(result));
  });
}

void TrainerState::start_read() {
  for (const std::shared_ptr<Evaluation>& each : evaluations_) {
    if (!each->order.tensors.empty() || !each->status.ok()) continue;
    return read_rows([host = host_, first = each->order.first,
                      count = each->order.count] { return host->evaluation_rows(first, count); },
                     [each](RowsRead& read) {
                       each->status = read.status;
                       each->order.tensors = std::move(read.rows);
                     });
  }
  const std::optional<StepInputs::Read> next = inputs_ ? inputs_->next_read() : std::nullopt;
  if (!next) return;
  read_rows(
      [host = host_, next = *next] {
        return host->rows(next.step, next.share.first, rows_fed(next.share));
      },
      [inputs = inputs_, step = next->step](RowsRead& read) {
        inputs->supply(step, std::move(read));
      });
}

void TrainerState::evaluate() {
  const std::shared_ptr<Evaluation> next = evaluations_.front();
  if (host_ && next->order.tensors.empty() && next->status.ok()) return;
  const auto answer = [this, next](WorkDone& done) {
    if (std::erase(evaluations_, next) == 0) return;
    tell(job::Evaluated{next->order.id, done.status,
                        outputs_of(replica_->evaluate_spec(), std::move(done.outputs))});
  };
  if (evaluate_ && next->status.ok()) {
    TensorsByName inputs = inputs_for(share_of(next->order.count, 0, 1), training_group_key);
    inputs.insert(next->order.tensors.begin(), next->order.tensors.end());
    call(evaluate_, replica_->evaluate_spec(), inputs, {}, answer);
    return;
  }
  const auto bound = std::make_shared<std::shared_ptr<BoundFunction>>();
  compute(
      [bound, replica = replica_, status = next->status] {
        throw_if_failed(status);
        *bound = replica->bind_evaluate();
      },
      [this, bound, answer](WorkDone& done) {
        evaluate_ = *bound;
        if (!done.status.ok()) answer(done);
      });
}

}  // namespace troupe

#include "runtime/serving/counter.hpp"

namespace troupe {

void Counter::open(LinkPtr link) {
  const std::scoped_lock lock(mutex_);
  link_ = std::move(link);
}

void Counter::close() {
  std::unique_lock lock(mutex_);
  const LinkPtr link = std::exchange(link_, {});
  const auto tickets = std::exchange(tickets_, {});
  admitted_.clear();
  lock.unlock();
  for (const auto& [order, ticket] : tickets) ticket.stop.request_stop();
}

void Counter::begin_packet() {
  const std::scoped_lock lock(mutex_);
  is_in_packet_ = true;
}

void Counter::end_packet() {
  const std::scoped_lock lock(mutex_);
  is_in_packet_ = false;
  ++packets_done_;
  seen_.clear();
  flush();
}

std::stop_token Counter::admit(CallId order, DrainPolicy policy) {
  const bool is_untracked = policy == DrainPolicy::untracked;
  const std::scoped_lock lock(mutex_);
  seen_.push_back(order);
  if (!link_ || recalled_.erase(order) > 0) throw Error(stopped_status());
  if (tickets_.size() >= max_pending) {
    fail(Code::resource_exhausted, "{} orders are pending", max_pending);
  }
  const auto [entry, is_new] = tickets_.try_emplace(
      order, Ticket{.admitted =
                        is_untracked ? nullptr : admission_->admit(policy == DrainPolicy::accept)});
  require(is_new, "order {} is pending already", order);
  if (!is_untracked) ++unanswered_;
  return entry->second.stop.get_token();
}

bool Counter::recall(CallId order, std::uint64_t packet) {
  std::unique_lock lock(mutex_);
  if (const auto found = tickets_.find(order); found != tickets_.end()) {
    const std::stop_source stop = found->second.stop;
    lock.unlock();
    stop.request_stop();
    return true;
  }
  const bool is_answered = packet <= packets_done_ || std::ranges::count(seen_, order) > 0;
  if (is_answered || recalled_.size() >= max_pending) return true;
  recalled_.insert(order);
  return false;
}

void Counter::prepare(CallId order, Task commit) {
  const std::scoped_lock lock(mutex_);
  const auto found = tickets_.find(order);
  if (found == tickets_.end()) return;
  found->second.commit = std::move(commit);
  schema::Answer prepared;
  prepared.set_is_prepared(true);
  write(order, std::move(prepared), {});
}

void Counter::commit(CallId order) {
  std::unique_lock lock(mutex_);
  const auto found = tickets_.find(order);
  const Task commit = found != tickets_.end() ? std::exchange(found->second.commit, {}) : Task();
  lock.unlock();
  if (commit) commit();
}

void Counter::answer(CallId order, schema::Answer answer, std::vector<Tensor> tensors) {
  decltype(tickets_)::node_type ticket;
  const std::scoped_lock lock(mutex_);
  if (!link_) return;
  if (outbox_.should_leave_before(tensors)) flush();
  ticket = tickets_.extract(order);
  if (ticket && ticket.mapped().admitted) {
    admitted_.push_back(std::move(ticket.mapped().admitted));
    --unanswered_;
  }
  write(order, std::move(answer), std::move(tensors));
}

void Counter::conclude(CallId order, const Status& status) {
  schema::Answer bare;
  bare.set_code(static_cast<int>(status.code));
  bare.set_message(status.message);
  answer(order, std::move(bare));
}

void Counter::write(CallId order, schema::Answer answer, std::vector<Tensor> tensors) {
  for (const Tensor& tensor : tensors) bytes_sent_ += tensor.byte_size();
  answer.set_id(order);
  answer.set_tensors(outbox_.load(std::move(tensors)));
  *outbox_.note.add_answers() = std::move(answer);
  if (!is_in_packet_ || outbox_.is_full()) flush();
}

void Counter::flush() {
  if (!link_ || outbox_.empty()) return;
  Packet packet = outbox_.seal();
  packet.keepalive = std::make_shared<decltype(admitted_)>(std::exchange(admitted_, {}));
  link_->send(std::move(packet));
}

}  // namespace troupe

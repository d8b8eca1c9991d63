#include "actors/peer.hpp"

#include <unordered_map>

#include "actors/errand.hpp"
#include "actors/links/spin_wait.hpp"
#include "actors/waiting_caller.hpp"
#include "messages/batch.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

// The node keeps the deadline too, and says more. This is how long its word is waited for.
constexpr std::chrono::milliseconds grace{50};
// How long a release waits for an order to travel with.
constexpr std::chrono::milliseconds release_delay{5};

void fail_errand(const Errand::Receiver& answered, const Status& status) {
  if (answered) answered(status, schema::Answer::default_instance(), {});
}

}  // namespace

struct Peer::Books {
  struct Pending {
    Deadline deadline;
    std::optional<Deadline> since;
    std::uint64_t packet = 0;
    Errand::Receiver answered;
    Task prepared;
    std::unique_ptr<StopCallback> stop_callback;
  };

  Line line;
  std::unordered_map<CallId, Pending> pending;
  Batch<schema::Orders> outbox{Cargo::orders};
  std::uint64_t packets_sent = 0;
  google::protobuf::RepeatedPtrField<schema::ObjectId> releases;
  /// When `tend` will be called at the latest.
  Deadline alarm = Deadline::max();
};

Peer::Peer(std::string task, Address address, std::function<void(Packet)> deliver)
    : task_(std::move(task)),
      address_(std::move(address)),
      name_(fmt::format("{} at {}", task_, to_string(address_))),
      deliver_(std::move(deliver)),
      books_(std::make_unique<Books>()) {}

Peer::~Peer() = default;

Status Peer::located(const Status& status) const {
  return {status.code, fmt::format("{}: {}", name_, status.message)};
}

void Peer::require_open() const {
  if (!loss_.ok()) throw Error(loss_);
}

std::shared_ptr<const MemberInvite> Peer::invite() const {
  const std::scoped_lock lock(mutex_);
  require_open();
  return books_->line.invite;
}

LinkPtr Peer::link() const {
  const std::scoped_lock lock(mutex_);
  require_open();
  return books_->line.link;
}

void Peer::open(Line line, std::vector<OfferedDevice> devices, Address advertised) {
  const std::scoped_lock lock(mutex_);
  if (!loss_.ok()) return;
  books_->line = std::move(line);
  devices_ = std::move(devices);
  advertised_ = std::move(advertised);
}

void Peer::post(Errand errand) {
  const Status status = attempt([&] {
    const std::scoped_lock lock(mutex_);
    enter(errand);
  });
  if (!status.ok()) fail_errand(errand.answered, status);
}

void Peer::enter(Errand& errand) {
  require_open();
  Books& books = *books_;
  if (errand.answered && books.pending.size() >= max_pending) {
    fail(Code::resource_exhausted, "{}: {} orders are pending", name_, max_pending);
  }
  if (books.outbox.should_leave_before(errand.tensors)) send_outbox();
  schema::Order& order = *books.outbox.note.add_orders() = std::move(errand.order);
  order.mutable_releases()->Swap(&books.releases);
  order.set_tensors(books.outbox.load(std::move(errand.tensors)));
  if (errand.answered) {
    if (order.id() == 0) order.set_id(next_id());
    const Deadline now = Deadline::clock::now();
    order.set_timeout_ns(std::chrono::nanoseconds(errand.deadline - now).count());
    Books::Pending& pending = books.pending[order.id()] = {
        errand.deadline + grace, order.has_meet() ? std::nullopt : std::optional(now),
        books.packets_sent + 1, std::move(errand.answered), std::move(errand.prepared)};
    if (errand.stop.stop_possible()) {
      pending.stop_callback = std::make_unique<StopCallback>(
          errand.stop, [cancel = books.line.cancel, id = order.id()] { cancel(id); });
    }
    wake_by(pending.deadline);
  }
  if (books.outbox.is_full()) send_outbox();
}

void Peer::send_outbox() {
  if (!loss_.ok() || books_->outbox.empty()) return;
  ++books_->packets_sent;
  books_->line.link->send(books_->outbox.seal());
}

void Peer::wake_by(Deadline due) {
  if (due >= books_->alarm) return;
  books_->alarm = due;
  books_->line.wake();
}

void Peer::flush() {
  const std::scoped_lock lock(mutex_);
  send_outbox();
}

void Peer::send(Errand errand) {
  post(std::move(errand));
  flush();
}

Outcome Peer::await(WaitingCaller& caller) const {
  std::unique_lock lock(mutex_);
  const LinkPtr link = books_->line.link;
  lock.unlock();
  if (link) {
    // A small op is answered sooner than this thread and the link's could be woken.
    for (SpinWait spin; !caller.is_called() && spin.keep_spinning(link->poll());) {
    }
    link->stop_polling(true);
  }
  return caller.wait();
}

void Peer::release(std::uint64_t id, int index) {
  const std::scoped_lock lock(mutex_);
  if (!loss_.ok()) return;
  schema::ObjectId& object = *books_->releases.Add();
  object.set_id(id);
  object.set_index(index);
  if (books_->releases.size() == 1) wake_by(Deadline::clock::now() + release_delay);
}

void Peer::take(Packet packet) {
  if (packet.key == static_cast<std::uint64_t>(Cargo::delivery)) return deliver_(std::move(packet));
  Unloader<schema::Answers> unloader(std::move(packet), "a node's answers");
  for (const schema::Answer& answer : unloader.note.answers()) {
    std::vector<Tensor> tensors;
    Status status = attempt([&] { tensors = unloader.take(answer.tensors()); });
    if (answer.code() != 0) status = {static_cast<Code>(answer.code()), answer.message()};

    std::unique_lock lock(mutex_);
    const auto found = books_->pending.find(answer.id());
    if (found == books_->pending.end()) continue;
    if (answer.is_prepared()) {
      found->second.deadline += commit_grace;
      const Task prepared = std::exchange(found->second.prepared, {});
      lock.unlock();
      if (prepared) prepared();
      continue;
    }
    const auto entry = books_->pending.extract(found);
    lock.unlock();
    const Errand::Receiver& answered = entry.mapped().answered;
    if (status.ok()) status = attempt([&] { answered({}, answer, std::move(tensors)); });
    if (!status.ok()) fail_errand(answered, located(status));
  }
}

void Peer::refuse(CallId order, const Status& reason) {
  std::unique_lock lock(mutex_);
  const auto entry = books_->pending.extract(order);
  lock.unlock();
  if (entry) fail_errand(entry.mapped().answered, located(reason));
}

std::optional<std::uint64_t> Peer::packet_of(CallId order) const {
  const std::scoped_lock lock(mutex_);
  const auto found = books_->pending.find(order);
  if (found == books_->pending.end()) return {};
  return found->second.packet;
}

Peer::Unanswered Peer::unanswered() const {
  Unanswered all;
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, pending] : books_->pending) {
    if (pending.since) all = {all.orders + 1, std::min(all.since, *pending.since)};
  }
  return all;
}

Deadline Peer::tend(Deadline now) {
  std::vector<CallId> overdue;
  std::unique_lock lock(mutex_);
  if (!books_->releases.empty()) {
    Errand carrier;
    enter(carrier);
    send_outbox();
  }
  Deadline next = Deadline::max();
  for (const auto& [id, pending] : books_->pending) {
    if (pending.deadline <= now) {
      overdue.push_back(id);
    } else {
      next = std::min(next, pending.deadline);
    }
  }
  books_->alarm = next;
  lock.unlock();
  std::ranges::sort(overdue);
  for (const CallId id : overdue)
    refuse(id, {Code::deadline_exceeded, "it did not answer in time"});
  return next;
}

void Peer::lose(const Status& reason) {
  std::unique_lock lock(mutex_);
  if (!loss_.ok()) return;
  loss_ = reason;
  const std::unique_ptr<Books> books = std::exchange(books_, std::make_unique<Books>());
  lock.unlock();
  lost_->trip(reason);
  for (const auto& [id, pending] : books->pending) fail_errand(pending.answered, reason);
  if (books->line.wake) books->line.wake();
}

void Peer::amend_loss(const Status& reason) {
  lose(reason);
  const std::scoped_lock lock(mutex_);
  loss_ = reason;
}

}  // namespace troupe

#include "actors/links/channel.hpp"

#include <sys/socket.h>

#include "actors/links/link_thread.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// After so many sends with no answer, it pays to let the link thread write them in batches.
constexpr int max_lone_sends = 8;
/// How long buffers are kept for parcels that do not come.
constexpr int max_idle_beats = 4;
/// How long a socket stays open after its link. Closing it with a heartbeat unread would reset it,
/// and destroy what the peer has yet to receive.
constexpr int max_last_beats = 8;

/// The channel whose parcels this thread is delivering. It writes once they are all delivered.
const Channel*& delivering() {
  thread_local const Channel* channel = nullptr;
  return channel;
}

}  // namespace

Channel::Channel(LinkThread& thread, Link::Events events, std::chrono::nanoseconds peer_timeout)
    : thread_(&thread), peer_timeout_(peer_timeout), events_(std::move(events)) {
  reader_.emplace(
      events_.budget,
      [this](std::size_t bytes) {
        if (!pool_) pool_ = std::make_shared<BufferPool>();
        return pool_->allocate(bytes);
      },
      [this](Parcel&& parcel, std::size_t bytes) { deliver(std::move(parcel), bytes); });
}

void Channel::open(PipePtr pipe) {
  {
    const std::scoped_lock lock(mutex_);
    if (has_ended()) return;
    thread_->add_socket(pipe->socket(), *this);
    pipe_ = std::move(pipe);
    silent_beats_ = 0;
    is_open_ = true;
  }
  thread_->wake(*this);
}

void Channel::lose(Status reason) {
  {
    const std::scoped_lock lock(mutex_);
    if (has_ended()) return;
    loss_ = std::move(reason);
    has_ended_ = true;
  }
  thread_->wake(*this);
}

void Channel::close() {
  {
    const std::scoped_lock lock(mutex_);
    loss_ = {};
    has_ended_ = true;
    is_polled_ = false;
  }
  thread_->wake(*this);
}

void Channel::send(std::span<Parcel> parcels) {
  const std::size_t unsent = unsent_parcels_ += parcels.size();
  if (unsent > max_unsent_parcels) {
    return lose({Code::resource_exhausted,
                 fmt::format("the peer has left {} parcels unread", max_unsent_parcels)});
  }
  {
    const std::scoped_lock lock(mutex_);
    if (has_ended()) return;
    for (Parcel& parcel : parcels) waiting_.push_back(std::move(parcel));
    has_news_ = true;
  }
  if (delivering() == this || !is_open_) return;
  if (is_polled_ || pipe_->is_shared_memory() || ++unanswered_sends_ <= max_lone_sends) write();
  if (has_backlog()) watch();
}

bool Channel::poll() {
  if (!is_open_) return false;
  if (is_resting_) is_resting_ = false;
  if (!is_polled_) {
    const std::scoped_lock lock(mutex_);
    is_polled_ = true;
    pipe_->stay_awake();
    if (std::exchange(is_watched_, false) && !pipe_->is_shared_memory()) {
      thread_->watch_socket(pipe_->socket(), 0, *this);
    }
  }
  return pump();
}

void Channel::rest(bool expects_parcels) {
  is_resting_ = true;
  const bool has_work = has_backlog() || has_ended();
  if (!expects_parcels && !has_work) return;
  if (is_polled_.exchange(false) || has_work) watch();
}

void Channel::watch() {
  if (is_resting_ && has_backlog()) is_polled_ = false;
  if (is_polled_ || is_hot_ || !is_open_ || is_finished_) return;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto events = pipe_->prepare_to_sleep(has_backlog())) {
      is_watched_ = true;
      return thread_->watch_socket(pipe_->socket(), *events, *this);
    }
  }
  is_hot_ = true;
  thread_->wake(*this);
}

void Channel::heat() {
  is_hot_ = true;
  if (is_open_) pipe_->wake_up();
}

void Channel::cool() {
  unanswered_sends_ = 0;
  is_hot_ = false;
  watch();
}

bool Channel::pump() {
  bool has_moved = false;
  if (!is_reading_.exchange(true, std::memory_order_acquire)) {
    has_moved = has_ended() ? wind_down() : is_open_ && read();
    is_reading_.store(false, std::memory_order_release);
  }
  return (is_open_ && has_backlog() && write()) || has_moved;
}

bool Channel::read() {
  bool has_moved = true;
  const Channel* outer = std::exchange(delivering(), this);
  Status status = attempt([&] { has_moved = account_for(reader_->read(*pipe_)); });
  delivering() = outer;
  if (!status.ok()) lose(std::move(status));
  return has_moved;
}

bool Channel::account_for(const FrameReader::Harvest& harvest) {
  if (!harvest.is_heard) {
    if (idle_beats_ > max_idle_beats) pool_.reset();
    return false;
  }
  silent_beats_.store(0, std::memory_order_relaxed);
  if (harvest.credit > 0) {
    credit_received_ += harvest.credit;
    if (unsent_parcels_ > 0) has_news_ = true;
  }
  if (harvest.bytes == 0) return false;
  thread_->bytes_received += harvest.bytes;
  idle_beats_.store(0, std::memory_order_relaxed);
  const std::size_t withheld = credit_withheld_ += harvest.bytes;
  if (withheld > FrameHeader::window) {
    lose({Code::data_loss, "it has sent more than it had credit for"});
  }
  return_credit();
  return true;
}

void Channel::deliver(Parcel&& parcel, std::size_t bytes) {
  if (has_ended()) return;
  unanswered_sends_.store(0, std::memory_order_relaxed);
  if (events_.is_paced) {
    held_bytes_ += bytes;
    parcel.receipt = {nullptr, [weak = weak_from_this(), bytes](void*) {
                        const auto self = weak.lock();
                        if (!self || self->has_ended()) return;
                        self->held_bytes_ -= bytes;
                        self->return_credit();
                        if (self->has_backlog()) self->watch();
                      }};
  }
  events_.arrived(std::move(parcel));
}

void Channel::return_credit() {
  if (held_bytes_ >= FrameHeader::window || credit_withheld_ < FrameHeader::window / 4) return;
  credit_granted_ += credit_withheld_.exchange(0);
  has_news_ = true;
}

bool Channel::write() {
  if (is_writing_.exchange(true)) return false;
  bool has_moved = false;
  Status status = attempt([&] {
    if (has_news_.exchange(false)) {
      if (is_beat_due_ && is_beat_due_.exchange(false)) writer_.beat();
      if (credit_received_ > 0) writer_.add_credit(credit_received_.exchange(0));
      if (credit_granted_ > 0) writer_.grant(credit_granted_.exchange(0));
      const std::scoped_lock lock(mutex_);
      taken_.swap(waiting_);
    }
    for (Parcel& parcel : taken_) writer_.push(std::move(parcel));
    const std::uint64_t before = writer_.total();
    has_moved = writer_.write(*pipe_, written_);
    if (has_moved) thread_->bytes_sent += writer_.total() - before;
  });
  unsent_parcels_ -= written_.size();
  // A receipt may send, and then finds the link busy.
  taken_.clear();
  written_.clear();
  has_unwritten_ = writer_.has_work();
  is_writing_ = false;
  if (!status.ok()) lose(std::move(status));
  return has_moved;
}

bool Channel::wind_down() {
  if (reader_) {
    if (is_open_) write();
    // The flag is never given back, so nothing more is written.
    if (is_writing_.exchange(true)) return true;
    const auto lost = std::move(events_.lost);
    discard();
    if (is_open_) shutdown(pipe_->socket(), SHUT_WR);
    std::unique_lock lock(mutex_);
    Status loss = loss_;
    lock.unlock();
    if (!loss.ok() && lost) attempt([&] { lost(std::move(loss)); });
  }
  if (is_finished_) return false;
  std::array<std::byte, 4096> ignored;
  std::size_t bytes = 0;
  is_finished_ = !is_open_ || !attempt([&] { bytes = pipe_->read(ignored); }).ok();
  return bytes > 0;
}

void Channel::discard() {
  std::vector<Parcel> dropped;
  {
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
    dropped.swap(waiting_);
  }
  reader_.reset();
  pool_.reset();
  events_ = {};
  writer_ = {};
}

bool Channel::beat() {
  // A waiter that has stopped polling need not have said so.
  is_polled_ = false;
  ++idle_beats_;
  if (has_ended()) {
    heat();
    pump();
    if (!is_finished_ && ++last_beats_ < max_last_beats) return true;
    is_finished_ = true;
    if (is_open_) thread_->remove_socket(pipe_->socket());
    return false;
  }
  const auto silence = silent_beats_++ * LinkThread::beat_interval;
  if (is_open_ && silence > peer_timeout_) {
    lose({Code::unavailable, fmt::format("it has been silent for {:g} s",
                                         std::chrono::duration<double>(peer_timeout_).count())});
  } else if (is_open_) {
    is_beat_due_ = true;
    has_news_ = true;
  } else if (silence > max_wait_for_peer) {
    lose({Code::unavailable, fmt::format("no connection within {} s", max_wait_for_peer.count())});
  }
  return true;
}

}  // namespace troupe

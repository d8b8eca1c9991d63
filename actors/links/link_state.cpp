#include "actors/links/link_state.hpp"

#include <sys/socket.h>

#include "actors/links/link_thread.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// After so many sends with nothing received, it pays to let the link thread write them in batches.
constexpr int max_unbatched_sends = 8;
/// How long buffers are kept for packets that do not come.
constexpr int max_idle_heartbeats = 4;
/// How long a socket stays open after its link. Closing it with a heartbeat unread would reset it,
/// and destroy what the peer has yet to receive.
constexpr int max_linger_heartbeats = 8;

/// The link whose packets this thread is delivering. It writes once they are all delivered.
const LinkState*& delivering() {
  thread_local const LinkState* state = nullptr;
  return state;
}

}  // namespace

LinkState::LinkState(LinkThread& thread, Link::Events events, std::chrono::nanoseconds peer_timeout)
    : thread_(&thread), peer_timeout_(peer_timeout), events_(std::move(events)) {
  reader_.emplace(
      events_.budget,
      [this](std::size_t bytes) {
        if (!pool_) pool_ = std::make_shared<BufferPool>();
        return pool_->allocate(bytes);
      },
      [this](Packet&& packet, std::size_t bytes) { deliver(std::move(packet), bytes); });
}

void LinkState::open(ByteStreamPtr stream) {
  {
    const std::scoped_lock lock(mutex_);
    if (has_ended()) return;
    thread_->add_socket(stream->socket(), *this);
    stream_ = std::move(stream);
    silent_heartbeats_ = 0;
    is_open_ = true;
  }
  thread_->wake(*this);
}

void LinkState::fail_link(Status reason) {
  {
    const std::scoped_lock lock(mutex_);
    if (has_ended()) return;
    failure_ = std::move(reason);
    has_ended_ = true;
  }
  thread_->wake(*this);
}

void LinkState::close() {
  {
    const std::scoped_lock lock(mutex_);
    failure_ = {};
    has_ended_ = true;
    is_polled_ = false;
  }
  thread_->wake(*this);
}

void LinkState::send(std::span<Packet> packets) {
  const std::size_t unsent = unsent_packets_ += packets.size();
  if (unsent > max_unsent_packets) {
    return fail_link({Code::resource_exhausted,
                      fmt::format("the peer has left {} packets unread", max_unsent_packets)});
  }
  {
    const std::scoped_lock lock(mutex_);
    if (has_ended()) return;
    for (Packet& packet : packets) waiting_.push_back(std::move(packet));
    has_queued_output_ = true;
  }
  if (delivering() == this || !is_open_) return;
  if (is_polled_ || stream_->is_shared_memory() || ++sends_since_receive_ <= max_unbatched_sends)
    write();
  if (has_backlog()) arm_wakeup();
}

bool LinkState::poll() {
  if (!is_open_) return false;
  if (has_stopped_polling_) has_stopped_polling_ = false;
  if (!is_polled_) {
    const std::scoped_lock lock(mutex_);
    is_polled_ = true;
    stream_->stay_awake();
    if (std::exchange(is_watched_, false) && !stream_->is_shared_memory()) {
      thread_->watch_socket(stream_->socket(), 0, *this);
    }
  }
  return pump();
}

void LinkState::stop_polling(bool expects_packets) {
  has_stopped_polling_ = true;
  const bool has_work = has_backlog() || has_ended();
  if (!expects_packets && !has_work) return;
  if (is_polled_.exchange(false) || has_work) arm_wakeup();
}

void LinkState::arm_wakeup() {
  if (has_stopped_polling_ && has_backlog()) is_polled_ = false;
  if (is_polled_ || is_spinning_ || !is_open_ || is_finished_) return;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto events = stream_->prepare_to_sleep(has_backlog())) {
      is_watched_ = true;
      return thread_->watch_socket(stream_->socket(), *events, *this);
    }
  }
  is_spinning_ = true;
  thread_->wake(*this);
}

void LinkState::begin_spinning() {
  is_spinning_ = true;
  if (is_open_) stream_->wake_up();
}

void LinkState::end_spinning() {
  sends_since_receive_ = 0;
  is_spinning_ = false;
  arm_wakeup();
}

bool LinkState::pump() {
  bool has_moved = false;
  if (!is_reading_.exchange(true, std::memory_order_acquire)) {
    has_moved = has_ended() ? linger() : is_open_ && read();
    is_reading_.store(false, std::memory_order_release);
  }
  return (is_open_ && has_backlog() && write()) || has_moved;
}

bool LinkState::read() {
  bool has_moved = true;
  const LinkState* outer = std::exchange(delivering(), this);
  Status status = catch_status([&] { has_moved = account_for(reader_->read(*stream_)); });
  delivering() = outer;
  if (!status.ok()) fail_link(std::move(status));
  return has_moved;
}

bool LinkState::account_for(const FrameReader::ReadResult& result) {
  if (!result.has_input) {
    if (idle_heartbeats_ > max_idle_heartbeats) pool_.reset();
    return false;
  }
  silent_heartbeats_.store(0, std::memory_order_relaxed);
  if (result.credit > 0) {
    credit_received_ += result.credit;
    if (unsent_packets_ > 0) has_queued_output_ = true;
  }
  if (result.bytes == 0) return false;
  thread_->bytes_received += result.bytes;
  idle_heartbeats_.store(0, std::memory_order_relaxed);
  const std::size_t withheld = credit_withheld_ += result.bytes;
  if (withheld > FrameHeader::window) {
    fail_link({Code::data_loss, "it has sent more than it had credit for"});
  }
  return_credit();
  return true;
}

void LinkState::deliver(Packet&& packet, std::size_t bytes) {
  if (has_ended()) return;
  sends_since_receive_.store(0, std::memory_order_relaxed);
  if (events_.is_paced) {
    held_bytes_ += bytes;
    packet.keepalive = {nullptr, [weak = weak_from_this(), bytes](void*) {
                          const auto self = weak.lock();
                          if (!self || self->has_ended()) return;
                          self->held_bytes_ -= bytes;
                          self->return_credit();
                          if (self->has_backlog()) self->arm_wakeup();
                        }};
  }
  events_.arrived(std::move(packet));
}

void LinkState::return_credit() {
  if (held_bytes_ >= FrameHeader::window || credit_withheld_ < FrameHeader::window / 4) return;
  credit_granted_ += credit_withheld_.exchange(0);
  has_queued_output_ = true;
}

bool LinkState::write() {
  if (is_writing_.exchange(true)) return false;
  bool has_moved = false;
  Status status = catch_status([&] {
    if (has_queued_output_.exchange(false)) {
      if (is_heartbeat_due_ && is_heartbeat_due_.exchange(false)) writer_.heartbeat();
      if (credit_received_ > 0) writer_.add_credit(credit_received_.exchange(0));
      if (credit_granted_ > 0) writer_.grant(credit_granted_.exchange(0));
      const std::scoped_lock lock(mutex_);
      taken_.swap(waiting_);
    }
    for (Packet& packet : taken_) writer_.push(std::move(packet));
    const std::uint64_t before = writer_.total();
    has_moved = writer_.write(*stream_, written_);
    if (has_moved) thread_->bytes_sent += writer_.total() - before;
  });
  unsent_packets_ -= written_.size();
  // Dropping a keepalive may send, so that happens while `is_writing_` is still set.
  taken_.clear();
  written_.clear();
  has_unwritten_ = writer_.has_work();
  is_writing_ = false;
  if (!status.ok()) fail_link(std::move(status));
  return has_moved;
}

bool LinkState::linger() {
  if (reader_) {
    if (is_open_) write();
    // The flag is never cleared, so nothing more is written.
    if (is_writing_.exchange(true)) return true;
    const auto lost = std::move(events_.lost);
    discard();
    if (is_open_) shutdown(stream_->socket(), SHUT_WR);
    std::unique_lock lock(mutex_);
    Status failure = failure_;
    lock.unlock();
    if (!failure.ok() && lost) catch_status([&] { lost(std::move(failure)); });
  }
  if (is_finished_) return false;
  std::array<std::byte, 4096> ignored;
  std::size_t bytes = 0;
  is_finished_ = !is_open_ || !catch_status([&] { bytes = stream_->read(ignored); }).ok();
  return bytes > 0;
}

void LinkState::discard() {
  std::vector<Packet> dropped;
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

bool LinkState::heartbeat() {
  // A waiter that has stopped polling need not have said so.
  is_polled_ = false;
  ++idle_heartbeats_;
  if (has_ended()) {
    begin_spinning();
    pump();
    if (!is_finished_ && ++linger_heartbeats_ < max_linger_heartbeats) return true;
    is_finished_ = true;
    if (is_open_) thread_->remove_socket(stream_->socket());
    return false;
  }
  const auto silence = silent_heartbeats_++ * LinkThread::heartbeat_interval;
  if (is_open_ && silence > peer_timeout_) {
    fail_link(
        {Code::unavailable, fmt::format("it has been silent for {:g} s",
                                        std::chrono::duration<double>(peer_timeout_).count())});
  } else if (is_open_) {
    is_heartbeat_due_ = true;
    has_queued_output_ = true;
  } else if (silence > max_wait_for_peer) {
    fail_link(
        {Code::unavailable, fmt::format("no connection within {} s", max_wait_for_peer.count())});
  }
  return true;
}

}  // namespace troupe

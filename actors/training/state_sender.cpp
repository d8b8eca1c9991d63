#include "actors/training/state_sender.hpp"

#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// A tenth of a second at 20 Mbit/s.
constexpr std::size_t piece_bytes = std::size_t{256} << 10;
constexpr std::size_t max_bytes_in_flight = std::size_t{8} << 20;
/// What a message counts for at least, which also bounds their number.
constexpr std::size_t min_message_bytes = std::size_t{4} << 10;
/// The steps that a donor holds for a receiver may take this much, or the snapshot's size.
constexpr std::size_t max_step_bytes = std::size_t{256} << 20;

}  // namespace

void StateSender::add_snapshot(const Snapshot& snapshot, TimePoint now) {
  for (const auto& [name, value] : snapshot.variables) {
    const std::vector<std::int64_t> dims(value.shape().begin(), value.shape().end());
    if (!splits_ || value.byte_size() <= piece_bytes || holds_objects(value.dtype())) {
      add(job::Piece{dims, {{name, value}}}, value.byte_size(), now);
      continue;
    }
    const std::int64_t elements = value.shape().elements();
    const auto length = static_cast<std::int64_t>(piece_bytes / (value.byte_size() / elements));
    const Tensor flat = value.reshaped({elements});
    for (std::int64_t first = 0; first < elements; first += length) {
      const Tensor piece = flat.rows(first, std::min(length, elements - first));
      add(job::Piece{dims, {{name, piece}}}, piece.byte_size(), now);
    }
  }
  add(job::SnapshotEnd{snapshot.version}, 0, now);
}

void StateSender::add_step(job::Replay step, TimePoint now) {
  if (credit_) *credit_ = std::max<std::int64_t>(*credit_ - 2, 0);
  const std::size_t bytes = job::bytes_in(step.tensors);
  add(std::move(step), bytes, now);
}

void StateSender::finish(TimePoint now) {
  if (!is_finished_) add(job::End{}, 0, now);
  is_finished_ = true;
}

void StateSender::add(job::Message message, std::size_t bytes, TimePoint now) {
  if (entries_.empty()) progress_at_ = now;
  const bool is_step = std::holds_alternative<job::Replay>(message);
  const Entry& entry =
      entries_.emplace_back(Entry{std::move(message), std::max(bytes, min_message_bytes), is_step});
  (is_step ? step_bytes_ : snapshot_bytes_) += entry.bytes;
  steps_ += is_step ? 1 : 0;
  flush();
}

void StateSender::flush() {
  while (sent_ < entries_.size() && bytes_in_flight_ < max_bytes_in_flight) {
    Entry& entry = entries_[sent_++];
    bytes_in_flight_ += entry.bytes;
    job::send_on(*link_, std::exchange(entry.message, {}));
  }
}

void StateSender::receive(Packet packet, TimePoint now) {
  const job::Message message = job::from_packet(std::move(packet));
  const auto* acknowledge = std::get_if<job::Acknowledge>(&message);
  if (acknowledge == nullptr || std::cmp_greater(acknowledge->messages, sent_)) {
    job::refuse_unexpected();
  }
  for (int i = 0; i < acknowledge->messages; ++i, --sent_) {
    const Entry& entry = entries_.front();
    bytes_in_flight_ -= entry.bytes;
    if (entry.is_step) {
      --steps_;
      step_bytes_ -= entry.bytes;
      credit_ = credit_.value_or(0) + 1;
    } else {
      snapshot_bytes_arrived_ += entry.bytes;
    }
    entries_.pop_front();
  }
  progress_at_ = now;
  flush();
}

bool StateSender::allows_step() const {
  if (is_finished_ || steps_ == 0) return true;
  if (step_bytes_ >= std::max(max_step_bytes, snapshot_bytes_)) return false;
  // The whole job is about to wait for whatever the receiver still lacks.
  if (has_caught_up_) return step_bytes_ <= piece_bytes;
  if (credit_) return *credit_ >= 2;
  // Once it has the snapshot, the receiver compiles the step, which need not hold the donor up.
  // But the link may be what is slow, and then each step taken now is paid for twice later.
  if (snapshot_bytes_arrived_ == snapshot_bytes_) {
    return step_bytes_ <= std::max(snapshot_bytes_, max_bytes_in_flight);
  }
  return step_bytes_ <= piece_bytes + (snapshot_bytes_arrived_ / 2);
}

bool StateSender::has_just_caught_up() {
  if (has_caught_up_ || is_finished_ || snapshot_bytes_arrived_ < snapshot_bytes_ || steps_ > 1) {
    return false;
  }
  return has_caught_up_ = true;
}

std::optional<TimePoint> StateSender::waiting_since() const {
  if (entries_.empty()) return {};
  return progress_at_;
}

}  // namespace troupe

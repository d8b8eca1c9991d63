#pragma once

#include <deque>

#include "actors/training/job_codec.hpp"

namespace troupe {

/// The receiver's end of a transfer. It puts the snapshot together, and queues what is to be
/// applied. Dropping it tells the donor that the transfer is over.
class StateReceiver {
 public:
  using Item = std::variant<Snapshot, job::Replay, job::End>;

  /// The variables count against `budget`, which may be null.
  StateReceiver(LinkPtr link, MemoryBudget::Ptr budget)
      : link_(std::move(link)), budget_(std::move(budget)) {}

  /// Throws if the packet is malformed, or there is no room for it. Returns the result of one of
  /// the donor's steps, if that is what it holds.
  std::optional<job::StepDone> receive(Packet packet);
  /// The next item to apply, if it has arrived. `acknowledge` must follow once it is applied.
  std::optional<Item> take();
  void acknowledge() { job::send_on(*link_, job::Acknowledge{}); }

 private:
  void add_piece(job::Piece piece);

  LinkPtr link_;
  MemoryBudget::Ptr budget_;
  TensorsByName variables_;
  /// The rest of the variable whose pieces are arriving.
  std::span<std::byte> unfilled_;
  std::deque<Item> items_;
};

}  // namespace troupe

#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "actors/services.hpp"
#include "messages/order.hpp"

namespace troupe {

/// The part of a session that serves a client in another process. It pairs each order with its
/// parcel, keeps the client's modules, and turns orders into calls.
class OrderDesk {
 public:
  static constexpr std::size_t max_unpaired = 4096;
  static constexpr std::size_t max_modules = 256;

  /// What it needs from its session. `refuse` is called on any thread.
  struct Ports {
    std::function<void(Call)> start;
    std::function<void(Call)> enqueue;
    std::function<void(CallId, Status)> refuse;
  };

  OrderDesk(ServicesPtr services, LinkPtr link, Ports ports);

  /// Both throw if the client breaks the protocol.
  void take(Order order, Deadline now);
  void take(Parcel parcel);
  /// For an order that still waits for its parcel.
  void cancel(CallId id, const Status& reason);

 private:
  class Shelf;

  struct Unpaired {
    Order order;
    Deadline deadline;
    Status cancelled;
  };

  void pair_up();
  void fill(const Unpaired& entry, Parcel parcel, const ReplyPtr& reply);
  ReplyPtr reply_to(CallId id) const;
  /// Answers with what `work` returns on a compute thread.
  void compute(const ReplyPtr& reply, std::function<Parcel()> work) const;

  ServicesPtr services_;
  LinkPtr link_;
  Ports ports_;
  std::shared_ptr<Shelf> shelf_;
  std::deque<Unpaired> orders_;
  std::deque<Parcel> parcels_;
};

}  // namespace troupe

#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "actors/job_queue.hpp"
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
    JobQueuePtr queue;
    std::function<void(CallId, Status)> refuse;
  };

  OrderDesk(ServicesPtr services, LinkPtr link, Ports ports);

  /// Both throw if the client breaks the protocol.
  void take(Order order, Deadline now);
  void take(Parcel parcel);
  /// Stops an order, unless it has been answered.
  void cancel(CallId id);

 private:
  class Shelf;

  struct Unpaired {
    Order order;
    Deadline deadline;
    std::shared_ptr<std::stop_source> stop;
  };

  void pair_up();
  void fill(const Unpaired& entry, Parcel parcel, const ReplyPtr& reply);
  /// `receipt` is kept until the answer has been written.
  ReplyPtr reply_to(const Unpaired& entry, const std::shared_ptr<void>& receipt) const;
  /// Answers with what `work` returns on a compute thread.
  void compute(const ReplyPtr& reply, std::function<Parcel()> work) const;

  ServicesPtr services_;
  LinkPtr link_;
  Ports ports_;
  std::shared_ptr<Shelf> shelf_;
  std::deque<Unpaired> orders_;
  std::deque<Parcel> parcels_;
  /// Each lives as long as its order, and then its reply.
  std::map<CallId, std::weak_ptr<std::stop_source>> stops_;
};

}  // namespace troupe

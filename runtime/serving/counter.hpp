#pragma once

#include <set>
#include <unordered_map>

#include "actors/admission.hpp"
#include "actors/links/link.hpp"
#include "messages/batch.hpp"
#include "troupe_orders.pb.h"

namespace troupe {

/// Where a session's orders are registered, recalled and answered. Any thread may call any method,
/// and none waits.
class Counter {
 public:
  static constexpr std::size_t max_pending = 16384;

  /// How a draining node treats an order.
  enum class DrainPolicy : std::uint8_t {
    reject,
    /// Admitted, and waited for.
    accept,
    /// Admitted, but not waited for.
    untracked,
  };

  explicit Counter(std::shared_ptr<Admission> admission) : admission_(std::move(admission)) {}

  void open(LinkPtr link);
  /// Stops all orders, and answers none any more.
  void close();

  /// Answers collect from the first of these to the second, and then leave together.
  void begin_packet();
  void end_packet();

  /// Registers an order of the current packet, and returns what stops it. Throws if it must not
  /// start.
  std::stop_token admit(CallId order, DrainPolicy policy);
  /// As Worker::recall.
  bool recall(CallId order, std::uint64_t packet);

  /// Tells the client that the order has computed. `commit` runs if that says so.
  void prepare(CallId order, Task commit);
  void commit(CallId order);
  void answer(CallId order, schema::Answer answer, std::vector<Tensor> tensors = {});
  /// Answers with a status alone.
  void conclude(CallId order, const Status& status);

  /// Whether all but the standing orders have been answered.
  bool is_idle() const { return unanswered_ == 0; }
  std::uint64_t bytes_sent() const { return bytes_sent_; }

 private:
  struct Ticket {
    std::stop_source stop;
    std::shared_ptr<void> admitted;
    Task commit;
  };

  /// These two are called with the lock held.
  void write(CallId order, schema::Answer answer, std::vector<Tensor> tensors);
  void flush();

  std::shared_ptr<Admission> admission_;
  std::atomic<std::uint64_t> bytes_sent_ = 0;
  std::atomic<std::size_t> unanswered_ = 0;
  std::mutex mutex_;
  LinkPtr link_;
  Batch<schema::Answers> outbox_{Cargo::answers};
  /// Those of the orders in the outbox, which a draining node waits for until they are written.
  std::vector<std::shared_ptr<void>> admitted_;
  std::unordered_map<CallId, Ticket> tickets_;
  std::uint64_t packets_done_ = 0;
  bool is_in_packet_ = false;
  /// The orders of the current packet that have been looked at.
  std::vector<CallId> seen_;
  /// Those that were recalled before they came.
  std::set<CallId> recalled_;
};

}  // namespace troupe

#pragma once

#include "actors/worker.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/serving/meetings.hpp"
#include "runtime/serving/store.hpp"
#include "runtime/serving/weight_cache.hpp"

namespace troupe {

/// What the sessions of one node have in common.
struct Premises {
  std::size_t session_memory = 0;
  std::shared_ptr<WeightCache> weights;
};

/// Carries out one client's orders, in sequence. It starts what takes time, and waits for nothing.
/// It is for one compute thread at a time.
class Clerk {
 public:
  Clerk(const Workplace& workplace, const Premises& premises, std::shared_ptr<Counter> counter);

  const MemoryBudget::Ptr& budget() const { return budget_; }
  const std::shared_ptr<Switchboard>& switchboard() const { return switchboard_; }

  /// Each order is answered, now or later. Throws only if the packet makes no sense as a whole.
  void take(Packet packet, Deadline arrival);

 private:
  /// An order with what came along.
  struct Item {
    const schema::Order& order;
    std::vector<Tensor> tensors;
    Deadline deadline;
    std::stop_token stop;
  };

  Counter::DrainPolicy drain_policy_of(const schema::Order& order) const;
  void carry_out(Item& item);
  void fail_order(const Item& item, const Status& failure);
  Call call_for(const Item& item);
  Lane& lane_of(const schema::Order& order);
  JobQueue& queue_of(Lane& lane);

  // In eager_orders.cpp.
  void run(Item& item);
  Slots inputs_of(Item& item);
  void define(const Item& item);
  void keep(const Item& item);
  void fetch(const Item& item);
  void answer_with_slot(const Item& item, const SlotPtr& slot);

  // In model_orders.cpp.
  void load(Item& item);
  void call_signature(Item& item);
  void read_variables(const Item& item);
  void find_variable(const Item& item);
  const StoredModel& model(std::uint64_t id) const;

  void sync(const Item& item);
  void report_usage(const Item& item);

  std::shared_ptr<SessionHandle> session_;
  std::shared_ptr<Counter> counter_;
  std::shared_ptr<WeightCache> weights_;
  MemoryBudget::Ptr budget_;
  std::shared_ptr<const Dispatcher> dispatcher_;
  std::shared_ptr<Switchboard> switchboard_;
  Meetings meetings_;
  Store store_;
  std::vector<std::weak_ptr<JobQueue>> queues_;
  std::uint64_t bytes_received_ = 0;
};

/// Throws for an op that only Troupe's own passes may write, whose attributes nothing checks.
void require_public(std::string_view op);
void require_public(const Graph& graph);
/// With what `collector` holds, which may be null.
schema::Answer answer_with(const MetadataCollector* collector);

}  // namespace troupe

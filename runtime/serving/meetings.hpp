#pragma once

#include "runtime/remote/switchboard.hpp"
#include "runtime/serving/counter.hpp"

namespace troupe {

/// A session's links to the other nodes of its client's cluster. It is for one thread at a time.
class Meetings {
 public:
  static constexpr std::size_t max_links = 4096;

  Meetings(Transport& transport, std::shared_ptr<Switchboard> switchboard,
           std::shared_ptr<Counter> counter, MemoryBudget::Ptr budget)
      : transport_(&transport),
        switchboard_(std::move(switchboard)),
        counter_(std::move(counter)),
        budget_(std::move(budget)) {}

  /// Opens one in the place of any other to that task. `order` fails when it is lost.
  void open(CallId order, const schema::Order::Meet& meet);

 private:
  struct Meeting {
    CallId order = 0;
    LinkPtr link;
  };

  Transport* transport_;
  std::shared_ptr<Switchboard> switchboard_;
  std::shared_ptr<Counter> counter_;
  MemoryBudget::Ptr budget_;
  /// By task.
  std::map<std::string, Meeting> meetings_;
};

}  // namespace troupe

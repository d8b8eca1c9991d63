#pragma once

#include <map>
#include <optional>
#include <vector>

#include "messages/support/runner.hpp"

namespace troupe::test {

/// Plays etcd: each process holds a lease, and one of them the leader's key.
class Leases {
 public:
  static constexpr std::chrono::seconds lifetime{3};

  void renew(int process, TimePoint now) { expiries_[process] = now + lifetime; }

  void revoke(int process) {
    expiries_.erase(process);
    resign(process);
  }

  void expire(TimePoint now) {
    for (const int process : live()) {
      if (expiries_.at(process) <= now) revoke(process);
    }
  }

  std::vector<int> live() const {
    std::vector<int> processes;
    for (const auto& [process, expiry] : expiries_) processes.push_back(process);
    return processes;
  }

  std::optional<int> leader() const { return leader_; }

  /// Returns whether the process has become the leader.
  bool campaign(int process) {
    if (leader_ || !expiries_.contains(process)) return false;
    leader_ = process;
    return true;
  }

  void resign(int process) {
    if (leader_ == process) leader_.reset();
  }

 private:
  std::map<int, TimePoint> expiries_;
  std::optional<int> leader_;
};

}  // namespace troupe::test

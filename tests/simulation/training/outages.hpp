#pragma once

#include <algorithm>
#include <vector>

#include "tests/simulation/network.hpp"

namespace troupe::test {

/// A fault that has been injected, and for how long.
struct Outage {
  enum class Kind : std::uint8_t { crash, drain, freeze, partition, silent_link, no_etcd };

  bool concerns(int each) const {
    return kind == Kind::silent_link || process == each || other == each;
  }

  Kind kind = Kind::crash;
  int process = 0;
  /// The other side of a partition.
  int other = 0;
  TimePoint start;
  TimePoint end;
};

/// All faults of a run. They decide whether a job had a reason to give up.
class Outages {
 public:
  void add(const Outage& outage) { all_.push_back(outage); }

  /// Whether one that `matches` has lasted until `since` at least.
  template <class Predicate>
  bool any_since(TimePoint since, Predicate matches) const {
    return std::ranges::any_of(all_,
                               [&](const Outage& it) { return it.end >= since && matches(it); });
  }

  bool any_since(TimePoint since) const {
    return any_since(since, [](const Outage&) { return true; });
  }

  /// Whether anything may have kept the two from each other.
  bool have_parted(int one, int other, TimePoint since) const {
    return any_since(since, [&](const Outage& it) {
      return it.kind == Outage::Kind::partition ? it.concerns(one) && it.concerns(other)
                                                : it.concerns(one) || it.concerns(other);
    });
  }

  /// Whether `one` has been awake, and cut off from `other`, from `since` until `now`.
  bool has_been_cut(int one, int other, TimePoint since, TimePoint now) const {
    const auto is_cut = [&](const Outage& it) {
      return it.kind == Outage::Kind::partition && it.concerns(one) && it.concerns(other) &&
             it.start <= since && it.end > now;
    };
    const auto is_frozen = [&](const Outage& it) {
      return it.kind == Outage::Kind::freeze && it.process == one;
    };
    return any_since(now, is_cut) && !any_since(since, is_frozen);
  }

 private:
  std::vector<Outage> all_;
};

}  // namespace troupe::test

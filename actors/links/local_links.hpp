#pragma once

#include <map>
#include <mutex>

#include "actors/links/link.hpp"

namespace troupe {

/// Makes links whose two ends are in this process. They hand packets over without copying them, and
/// without waking a thread. Any thread may use it.
class LocalLinks {
 public:
  /// Opens one end. The second call with a token opens the other.
  LinkPtr open(std::uint64_t token, Link::Events events);

 private:
  class Channel;
  class End;

  std::mutex mutex_;
  /// The channels that have one end.
  std::map<std::uint64_t, std::weak_ptr<Channel>> half_open_;
};

}  // namespace troupe

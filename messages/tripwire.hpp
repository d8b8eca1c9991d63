#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "messages/call.hpp"

namespace troupe {

/// A stop token with a reason. It stands for something that calls depend on, such as a node or a
/// link, or for all that one call depends on. Any thread may trip or read it.
class Tripwire {
 public:
  using Ptr = std::shared_ptr<Tripwire>;

  /// The first reason stays.
  void trip(const Status& reason);
  /// OK until it has tripped.
  Status reason() const;
  bool has_tripped() const { return source_.stop_requested(); }
  std::stop_token token() const { return source_.get_token(); }

  /// Makes it trip when the other does. Only whoever has made it may call these.
  void follow(const Ptr& other);
  void follow(const std::stop_token& stop);

  /// Puts the reason in the place of the Cancelled that its token has caused.
  void explain(Status& status) const;

 private:
  mutable std::mutex mutex_;
  Status reason_;
  std::stop_source source_;
  /// Last, so that none is running when the rest is destroyed.
  std::list<StopCallback> followed_;
};

}  // namespace troupe

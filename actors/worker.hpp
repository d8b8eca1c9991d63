#pragma once

#include <memory>

#include "actors/session_handle.hpp"

namespace troupe {

/// What a desk gives its worker.
struct Workplace {
  SessionTerms terms;
  std::shared_ptr<SessionHandle> session;
};

/// Carries out the orders of one client. Any thread may call any method, and none waits.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;

  /// Accepts the client's link. It is called once, first.
  virtual void open(std::uint64_t link_token, std::function<void(Status)> lost) = 0;
  /// Stops an order. If that has yet to be looked at, this returns false, and it will never start.
  virtual bool recall(CallId order, std::uint64_t packet) = 0;
  /// Whether a packet has come since the last time.
  virtual bool take_sign_of_life() = 0;
  /// The host memory that the client holds.
  virtual std::size_t bytes_held() const = 0;
  /// Drops all that it keeps, and closes its links.
  virtual void close() = 0;
};

}  // namespace troupe

#pragma once

#include "actors/support/in_flight_counter.hpp"

namespace troupe {

/// Counts the work that a node has accepted from its clients, so that it can drain.
class DrainGate : public std::enable_shared_from_this<DrainGate> {
 public:
  /// A drain waits for as long as any Hold exists.
  using Hold = std::shared_ptr<const DrainGate>;

  static Status refusal() { return {Code::unavailable, "it is shutting down"}; }

  /// Take the hold before asking `is_open`, so that no drain can end between the two.
  Hold hold() {
    holds_.add();
    return {this, [self = shared_from_this()](const DrainGate*) { self->holds_.remove(); }};
  }
  bool is_open() const { return is_open_; }
  /// Ready once the gate has closed.
  Future<> closed() const { return closed_.future(); }

  /// Closes the gate. The future is ready when no hold is left.
  Future<> drain() {
    is_open_ = false;
    closed_.set_status({});
    return holds_.when_at_most(0);
  }

 private:
  InFlightCounter holds_;
  std::atomic<bool> is_open_ = true;
  Promise<> closed_ = Promise<>::make();
};

}  // namespace troupe

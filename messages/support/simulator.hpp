#pragma once

#include "messages/support/runner.hpp"

namespace troupe {

/// Takes the place of the clock and of blocking on one thread, so that a deterministic simulation
/// can run contexts and nodes on that thread alone.
class Simulator {
 public:
  Simulator() = default;
  Simulator(const Simulator&) = delete;
  Simulator& operator=(const Simulator&) = delete;
  virtual ~Simulator() = default;

  /// This thread's simulator, which is null in production.
  static Simulator*& current() {
    thread_local Simulator* simulator = nullptr;
    return simulator;
  }

  virtual TimePoint now() const = 0;
  /// Lets one event happen, or some time pass, where the thread would block.
  virtual void advance() = 0;
  /// Decides whether the message that is being sent may be handled inline.
  virtual bool allows_inline() = 0;
  /// Actors keep things in the order of their tokens, so those must follow from the seed too.
  virtual std::uint64_t next_token() = 0;
};

/// The time that deadlines refer to.
inline TimePoint current_time() {
  const Simulator* simulator = Simulator::current();
  return simulator != nullptr ? simulator->now() : TimePoint::clock::now();
}

}  // namespace troupe

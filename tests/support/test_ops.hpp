#pragma once

#include <atomic>
#include <functional>
#include <troupe/troupe.hpp>

#include "tests/support/check.hpp"

// What the tests of the API share.
namespace troupe::test {

using namespace std::chrono_literals;

std::string cpu(int index);
Environment three_cpus();

/// Fails the test unless `condition` comes true within a minute.
void wait_until(const std::function<bool()>& condition);

void register_tally();
/// Runs the op "Tally", which adds 1 to the step container's int "tally" and returns that.
TensorHandle tally(const Context& context, const CallOptions& options = {});

/// Keeps an executor's queue from moving, without using a thread, until it is opened.
class Gate {
 public:
  /// Queues a receive on the thread's executor, which must be async.
  explicit Gate(const Context& context);

  const TensorHandle& value() const { return value_; }
  void open(const Tensor& sent = Tensor::scalar(0.0F)) const;

 private:
  const Context* context_;
  RendezvousKey key_;
  TensorHandle value_;
};

RendezvousKey key_named(const std::string& name);

/// A While that never ends.
GraphFunction endless(const Context& context);

}  // namespace troupe::test

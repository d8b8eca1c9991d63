#pragma once

#include <functional>
#include <memory>

#include "devices/ops/communication/collective.hpp"
#include "troupe/status.hpp"

// Collectives that go directly between GPUs, without host memory. The implementation is NCCL.
namespace troupe {

class Interconnect;

/// One rank's part of a collective, with the buffers that its interconnect needs.
struct PreparedCollective {
  PreparedCollective(Interconnect& owner, Tensor memory)
      : interconnect(&owner), result(std::move(memory)) {}
  PreparedCollective(const PreparedCollective&) = delete;
  PreparedCollective& operator=(const PreparedCollective&) = delete;
  virtual ~PreparedCollective() = default;

  Interconnect* interconnect;
  /// Undefined unless the launch has succeeded on every rank.
  Tensor result;
};

/// One rank's handle on a group of GPUs. No method blocks, nor does the destructor. Destroying it
/// aborts all pending collectives, and their callbacks are dropped without being called.
class Communicator {
 public:
  /// Called on any thread, with a lock held, so it must do no more than post a task.
  using Done = std::function<void(const Status&)>;

  virtual ~Communicator() = default;
  /// All ranks must launch the same collectives in the same order. Only a broadcast has a root.
  virtual void launch(std::shared_ptr<PreparedCollective> prepared, int root, Done done) = 0;
};

class Interconnect {
 public:
  /// The length of a communicator's unique id, in int64 elements.
  static constexpr int unique_id_length = 16;

  virtual ~Interconnect() = default;

  /// Call it after queueing the kernels that compute the request's value. Returns null if the
  /// interconnect does not support this collective.
  virtual std::shared_ptr<PreparedCollective> prepare(const Collective& request) = 0;

  // `hardware_id` and `make_unique_id` may block.

  /// A positive number for the physical GPU, which two ranks of one communicator must not share. It
  /// is 0 if the interconnect is unusable.
  virtual std::int64_t hardware_id() = 0;
  /// One rank makes this id, and all ranks pass it to `connect`.
  virtual Tensor make_unique_id() = 0;

  virtual std::unique_ptr<Communicator> connect(const Tensor& unique_id, int rank, int size) = 0;

  /// Disables the interconnect unless the user has asked for it, because it neither encrypts nor
  /// authenticates. Call it before any other method.
  virtual void disable_by_default() = 0;
};

}  // namespace troupe

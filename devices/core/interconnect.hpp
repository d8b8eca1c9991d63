#pragma once

#include <functional>
#include <memory>

#include "devices/ops/communication/collective.hpp"
#include "troupe/status.hpp"

// What carries collectives between accelerators, without host memory. On NVIDIA's cards it is NCCL.
namespace troupe {

class Interconnect;

/// One member's share of a collective, with all that its interconnect needs to carry it.
struct PreparedCollective {
  PreparedCollective(Interconnect& carrier, Tensor memory)
      : interconnect(&carrier), result(std::move(memory)) {}
  PreparedCollective(const PreparedCollective&) = delete;
  PreparedCollective& operator=(const PreparedCollective&) = delete;
  virtual ~PreparedCollective() = default;

  Interconnect* interconnect;
  /// It holds garbage, unless the launch has succeeded on every rank.
  Tensor result;
};

/// One rank's end of a group of accelerators. No method waits, nor does the destructor. That aborts
/// whatever is under way, and no `Done` is called or kept after it.
class Communicator {
 public:
  /// Any thread may call it, under a lock, so it must do no more than post a task.
  using Done = std::function<void(const Status&)>;

  virtual ~Communicator() = default;
  /// All ranks must launch the same collectives in the same order. Only a broadcast has a root.
  virtual void launch(std::shared_ptr<PreparedCollective> prepared, int root, Done done) = 0;
};

class Interconnect {
 public:
  /// The length of an invitation, in int64.
  static constexpr int unique_id_length = 16;

  virtual ~Interconnect() = default;

  /// For the run that has queued the work on the request's value. Null if it cannot be carried.
  virtual std::shared_ptr<PreparedCollective> prepare(const Collective& request) = 0;

  // These two may take long.

  /// A positive number, which ranks of one communicator must not share. 0 if it cannot be used.
  virtual std::int64_t hardware_id() = 0;
  /// What one rank makes, and all pass to `connect`.
  virtual Tensor make_unique_id() = 0;

  virtual std::unique_ptr<Communicator> connect(const Tensor& invitation, int rank, int size) = 0;

  /// An interconnect neither encrypts nor checks its peers, so this turns it off, unless the user
  /// has asked for it. It must come before any other call.
  virtual void disable_by_default() = 0;
};

}  // namespace troupe

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "messages/core/buffer.hpp"
#include "messages/support/function_ref.hpp"
#include "messages/support/future.hpp"

namespace troupe {

class RemoteTask;
using RemoteTaskPtr = std::shared_ptr<RemoteTask>;

/// Returns an id for a call, a request or an object. It is never 0, and unique in the process.
std::uint64_t next_id();

/// Refers to an object that a node keeps for as long as this exists.
struct RemoteRef {
  /// The index of a rendezvous.
  static constexpr int rendezvous_index = -1;

  explicit RemoteRef(RemoteTaskPtr its_task, std::uint64_t its_id = next_id(), int its_index = 0)
      : task(std::move(its_task)), id(its_id), index(its_index) {}
  RemoteRef(const RemoteRef&) = delete;
  RemoteRef& operator=(const RemoteRef&) = delete;
  ~RemoteRef();

  const RemoteTaskPtr task;
  const std::uint64_t id;
  const int index;
  /// For a mirror: the future of the request that makes the object.
  Future<> created;
};

using RemoteRefPtr = std::shared_ptr<RemoteRef>;

/// A tensor or a variable on a node. The response to its request sets the fields.
struct RemoteTensor : RemoteRef {
  using RemoteRef::RemoteRef;

  std::string device_name() const;

  /// For a variable, the type that its value had when the handle was made.
  TensorType type;
  /// The position of its device among the task's devices.
  std::size_t device = 0;
  bool is_variable = false;
};

/// The copies of one of the client's objects on nodes. Any thread may use it.
class Mirrors {
 public:
  /// Returns the copy on `task`, for which it calls `make` if there is none. No other thread gets a
  /// new copy before `make` has returned, so the request that makes it is sent first.
  RemoteRefPtr find_or_make(const RemoteTaskPtr& task, FunctionRef<RemoteRefPtr()> make);
  /// Null if there is none.
  RemoteRefPtr find(const RemoteTaskPtr& task);
  void clear();

 private:
  std::mutex mutex_;
  std::vector<RemoteRefPtr> mirrors_;
};

}  // namespace troupe

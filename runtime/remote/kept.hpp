#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "devices/function_ref.hpp"
#include "troupe/tensor.hpp"

namespace troupe {

class Peer;
using PeerPtr = std::shared_ptr<Peer>;

/// Something that a node keeps for as long as this exists.
struct Kept {
  /// The index of a rendezvous, whose id is its channel.
  static constexpr int channel_index = -1;

  Kept(PeerPtr its_peer, std::uint64_t its_id, int its_index = 0)
      : peer(std::move(its_peer)), id(its_id), index(its_index) {}
  /// Under a new id.
  explicit Kept(PeerPtr its_peer);
  Kept(const Kept&) = delete;
  Kept& operator=(const Kept&) = delete;
  ~Kept();

  const PeerPtr peer;
  const std::uint64_t id;
  const int index = 0;
  /// Set if the order that was to make it has failed.
  std::atomic<bool> is_void = false;
};

using KeptPtr = std::shared_ptr<Kept>;

/// A tensor or a variable on a node. Its own fields are set by the answer to its order.
struct RemoteValue : Kept {
  using Kept::Kept;

  std::string device_name() const;

  /// For a variable, that of its value when the handle was made.
  TensorType type;
  /// Its position among the peer's devices.
  std::size_t device = 0;
  bool is_variable = false;
};

/// What stands for one of the client's objects on each node. Any thread may use it.
class Twins {
 public:
  /// The one on `peer`. No other thread gets a new one before `make` has returned, so whatever
  /// that posts comes first.
  KeptPtr on(const PeerPtr& peer, FunctionRef<KeptPtr()> make);
  /// Null if there is none.
  KeptPtr find(const PeerPtr& peer);
  void clear();

 private:
  std::mutex mutex_;
  std::vector<KeptPtr> twins_;
};

}  // namespace troupe

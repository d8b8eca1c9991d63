#pragma once

#include <memory>
#include <string>
#include <vector>

#include "troupe/context.hpp"

namespace troupe {

/// How the members' elements are combined. The mean of integers is rounded towards zero.
enum class Reduction { sum, mean, product, minimum, maximum };

/// A group whose members this context drives, for as long as it exists. Collective ops that run on
/// them find each other by `key`, which is the ops' `group_key`.
///
/// Each method takes one tensor for each member, all of one dtype and shape, and returns each
/// member's result, on its device. Calls run one at a time.
class TROUPE_API Group {
 public:
  /// `members` are tasks from Context::connect, or devices, in the order of their ranks.
  Group(Context& context, int key, const std::vector<std::string>& members,
        Timeout timeout = default_timeout);

  /// Each collective has the meaning of the GroupMember method of the same name.
  Handles all_reduce(const Handles& values, Reduction reduction = Reduction::sum,
                     const CallOptions& options = {}) const;
  Handles broadcast(const TensorHandle& value, int root, const CallOptions& options = {}) const;
  Handles all_gather(const Handles& values, const CallOptions& options = {}) const;
  Handles reduce_scatter(const Handles& values, Reduction reduction = Reduction::sum,
                         const CallOptions& options = {}) const;
  Handles all_to_all(const Handles& values, const CallOptions& options = {}) const;
  void barrier(const CallOptions& options = {}) const;

 private:
  class Impl;

  std::shared_ptr<Impl> impl_;
};

struct GroupMemberOptions {
  /// The "HOST:PORT" of rank 0, which coordinates the group. There, port 0 picks a free one.
  std::string coordinator;
  int rank = 0;
  int size = 1;
  /// The `group_key` under which this context's collective ops use the group.
  int key = 1;
  /// Without it, rank 0 listens at `coordinator`, and others on loopback. Any other address needs
  /// the environment's TLS credentials, or `insecure`.
  std::string listen{};
  /// Where the others reach this member, if that is not where it listens. Port 0 stands for the one
  /// that it listens on.
  std::string advertise{};
  /// Without it or TLS, only processes of this user can be members.
  bool insecure = false;
  /// How long to wait for rank 0.
  Timeout timeout = std::chrono::seconds(60);
};

/// One of a group of peer processes, each with its own context. All of them call the same
/// collectives in the same order, with tensors of one dtype and shape. The first collective waits
/// until all members have joined.
///
/// A failure reaches every member, in the call that it is in or else in its next. The group then
/// goes on with those that are left, or have come back, ranked in their old order.
class TROUPE_API GroupMember {
 public:
  GroupMember(Context& context, const GroupMemberOptions& options);
  GroupMember(const GroupMember&) = delete;
  GroupMember& operator=(const GroupMember&) = delete;
  /// Lets the others finish the collectives that this member has finished, and leaves.
  ~GroupMember();

  /// This member's "HOST:PORT". Rank 0's address is the other members' `coordinator`.
  std::string address() const;
  /// The rank and the size change only with a failure.
  int rank() const;
  int size() const;

  /// All members get the same bits.
  Tensor all_reduce(const Tensor& value, Reduction reduction = Reduction::sum,
                    const CallOptions& options = {}) const;
  /// Returns the root's `value`. On other ranks, `value` only states the dtype and shape.
  Tensor broadcast(const Tensor& value, int root, const CallOptions& options = {}) const;
  /// All values, joined along the first axis in the order of their ranks.
  Tensor all_gather(const Tensor& value, const CallOptions& options = {}) const;
  /// This rank's share of an all-reduce, whose first axis is cut into `size` equal parts.
  Tensor reduce_scatter(const Tensor& value, Reduction reduction = Reduction::sum,
                        const CallOptions& options = {}) const;
  /// `value` has one row for each rank. Row j of the result is the one that rank j had for this
  /// rank.
  Tensor all_to_all(const Tensor& value, const CallOptions& options = {}) const;
  void barrier(const CallOptions& options = {}) const;

  /// Returns once rank `to` has received `value` under this tag. Only those two take part.
  void send(const Tensor& value, int to, int tag = 0, const CallOptions& options = {}) const;
  Tensor receive(int from, int tag = 0, const CallOptions& options = {}) const;

 private:
  friend struct Access;
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace troupe

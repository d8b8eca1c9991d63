#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "actors/collectives/member_status.hpp"
#include "actors/session_handle.hpp"
#include "devices/ops/communication/collective.hpp"

namespace troupe {

/// A session's membership in a group of peers, which application threads call directly. The member
/// in slot 0 hosts the coordinator. The handle must not outlive its session's handle.
class MemberHandle {
 public:
  struct Options {
    int key = 0;
    int size = 0;
    int slot = 0;
    /// The address of the member in slot 0.
    Address coordinator;
    Address listen;
    /// Where the other members reach this one. Port 0 stands for the port that it listens on.
    Address advertised;
    bool is_insecure = false;
  };

  /// Returns once the member has a rank. It retries the connection to slot 0 until the deadline.
  MemberHandle(SessionHandle& session, const Options& options, Deadline deadline);
  MemberHandle(const MemberHandle&) = delete;
  MemberHandle& operator=(const MemberHandle&) = delete;
  /// Lets the others finish the collectives that this member has finished.
  ~MemberHandle();

  const Address& address() const;
  MemberStatus::Snapshot snapshot() const;
  Tensor call(Collective&& request, Deadline deadline, const std::stop_token& stop) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace troupe

#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "actors/collectives/standing.hpp"
#include "actors/session_handle.hpp"
#include "devices/ops/communication/collective.hpp"

namespace troupe {

/// A session's seat in a group of equals, which threads call directly. Place 0 hosts the
/// coordinator. It must not outlive its session's handle.
class MemberHandle {
 public:
  struct Options {
    int key = 0;
    int size = 0;
    int place = 0;
    /// Where place 0 is reached.
    Address coordinator;
    Address listen;
    /// Where the others reach this one. Port 0 stands for the one that it listens on.
    Address advertised;
    bool is_insecure = false;
  };

  /// Returns once it has its seat, which other places wait for by dialling again and again.
  MemberHandle(SessionHandle& session, const Options& options, Deadline deadline);
  MemberHandle(const MemberHandle&) = delete;
  MemberHandle& operator=(const MemberHandle&) = delete;
  /// Lets the others finish the collectives that this member has finished.
  ~MemberHandle();

  const Address& address() const;
  Standing::View view() const;
  Tensor call(Collective&& request, Deadline deadline, const std::stop_token& stop) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace troupe

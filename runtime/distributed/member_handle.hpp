#pragma once

#include "actors/collectives/member_status.hpp"
#include "devices/ops/communication/collective.hpp"
#include "runtime/core/context_impl.hpp"

namespace troupe {

/// What a thread needs to enter a member's collectives directly, without a step.
struct MemberEndpoint {
  /// Enters a collective. A Cancel for `call`, sent to `actor`, fails the future.
  Future<Tensor> start(Collective request, CallId call, TimePoint deadline,
                       std::shared_ptr<Runner> runner) const;
  /// Returns the member's exit reason if it has exited, and so dropped the call. Otherwise it
  /// returns `failure`.
  Status explain(const Status& failure) const;

  int key = 0;
  MemberActor actor;
  std::shared_ptr<MemberStatus> status = std::make_shared<MemberStatus>();
};

/// A context's membership in a group of peers. The member in slot 0 hosts the coordinator.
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
  MemberHandle(ContextImplPtr context, const Options& options, TimePoint deadline);
  MemberHandle(const MemberHandle&) = delete;
  MemberHandle& operator=(const MemberHandle&) = delete;
  /// Lets the others finish the collectives that this member has finished.
  ~MemberHandle();

  const ContextImplPtr& context() const { return context_; }
  const MemberEndpoint& endpoint() const { return endpoint_; }
  const Address& address() const { return address_; }

  /// Enters a collective, and waits for its result.
  Tensor call(Collective request, const CallOptions& options) const;

 private:
  void join(const Options& options, TimePoint deadline);
  void end_actors() const;

  ContextImplPtr context_;
  MemberEndpoint endpoint_;
  Address address_;
  GroupActor group_;
  bool hosts_group_ = false;
  Transport::Port port_;
};

}  // namespace troupe

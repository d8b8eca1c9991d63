#pragma once

#include <memory>
#include <optional>
#include <string>

#include "actors/collectives/membership.hpp"
#include "actors/collectives/phase.hpp"
#include "devices/ops/communication/collective.hpp"
#include "messages/core/packet.hpp"

namespace troupe {

/// One rank's progress through one collective on the host, in one or two phases.
///
/// The first is the preflight. Its transfers are the same for every collective, so members whose
/// signatures differ still meet and find out. It carries a small all-reduce itself, and finds the
/// root of a broadcast. A send's first phase is the tensor, and its second an acknowledgement.
///
/// A member on an accelerator first runs a preflight without its data. A member that meets the
/// other kind marks its packets as mixed, so all know by the end, and start over on the host.
class HostCollective {
 public:
  /// Throws if the group cannot do what is asked.
  HostCollective(Collective request, std::shared_ptr<const Membership> membership, Device& host);
  /// Only a preflight, for a member on an accelerator. The result is the reduced contributions.
  HostCollective(Collective request, std::shared_ptr<const Membership> membership, Device& host,
                 CollectivePhase::Array contribution);
  HostCollective(const HostCollective&) = delete;
  HostCollective& operator=(const HostCollective&) = delete;

  /// The header that every packet of this collective must have.
  const std::string& signature() const { return signature_; }
  /// The current phase, or null at the end.
  CollectivePhase* phase() { return phase_ ? &*phase_ : nullptr; }
  /// Whether `packet` can be what the next transfer waits for.
  bool matches(const Packet& packet) const;
  /// Accepts a packet whose signature differs only in its MemoryKind. False for any other.
  bool accept_as_mixed(Packet& packet);
  /// Whether the preflight has met both kinds of member, and so has no result.
  bool is_mixed() const { return is_mixed_; }
  /// Finishes the phase, whose transfers have all been made, and begins the next if there is one.
  void end_phase();
  const Tensor& result() const { return result_; }

 private:
  using Kind = Collective::Kind;

  void begin_on_host();
  void begin(Choreography choreography, CollectivePhase::Array array);
  void begin_preflight(CollectivePhase::Array array);
  void begin_with_peer(ChunkTransfer::Kind kind, const Tensor& value);
  void begin_main_phase(const Tensor& contribution);
  CollectivePhase::Array whole_array(int blocks = 1) const;

  Collective request_;
  std::shared_ptr<const Membership> membership_;
  Device* host_;
  std::string signature_;
  Shape result_shape_;
  /// The current phase's choreography, unless that is the preflight.
  Choreography own_choreography_;
  std::optional<CollectivePhase> phase_;
  bool is_last_phase_ = false;
  bool is_preflight_only_ = false;
  bool is_mixed_ = false;
  Tensor result_;
};

}  // namespace troupe

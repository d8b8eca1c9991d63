#pragma once

#include <memory>
#include <optional>
#include <string>

#include "actors/collectives/act.hpp"
#include "actors/collectives/roster.hpp"
#include "devices/ops/communication/collective.hpp"
#include "messages/parcel.hpp"

namespace troupe {

/// One rank's progress through one collective, in one or two acts.
///
/// The first is the roll call. Its moves are the same whatever the collective, so members that
/// disagree still meet and find out. It carries a small all-reduce itself, and finds the root of a
/// broadcast. A send's first act is the tensor, and its second the receiver's thanks.
///
/// A member on an accelerator first calls the roll without its data. Whoever meets the other kind
/// of member marks its parcels as mixed, so all know by the end, and start over on the host.
class Walk {
 public:
  /// Throws if the group cannot do what is asked.
  Walk(Collective request, std::shared_ptr<const Roster> roster, Device& host);
  /// Only a roll call, for a member on an accelerator. Its result is the merged answers.
  Walk(Collective request, std::shared_ptr<const Roster> roster, Device& host, Act::Array answers);
  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;

  /// What every parcel of this collective must carry as its note.
  const std::string& terms() const { return terms_; }
  /// Null at the end.
  Act* act() { return act_ ? &*act_ : nullptr; }
  /// Whether `parcel` can be what the next move waits for.
  bool agrees_with(const Parcel& parcel) const;
  /// Makes a parcel agree if its sender differs only in where its tensors are, or else is false.
  bool mix_with(Parcel& parcel);
  /// Whether its roll call has met both kinds of member, and so has no result.
  bool is_mixed() const { return is_mixed_; }
  /// Finishes the act, whose moves have all been made, and begins the next if there is one.
  void end_act();
  const Tensor& result() const { return result_; }

 private:
  using Kind = Collective::Kind;

  void begin_on_host();
  void begin(Choreography choreography, Act::Array array);
  void begin_roll_call(Act::Array array);
  void begin_with_peer(Move::Kind kind, const Tensor& value);
  void begin_main_act(const Tensor& answers);
  Act::Array whole_array(int blocks = 1) const;

  Collective request_;
  std::shared_ptr<const Roster> roster_;
  Device* host_;
  std::string terms_;
  Shape result_shape_;
  /// The act's, unless that is the roll call.
  Choreography own_choreography_;
  std::optional<Act> act_;
  bool is_last_act_ = false;
  bool is_only_roll_call_ = false;
  bool is_mixed_ = false;
  Tensor result_;
};

}  // namespace troupe

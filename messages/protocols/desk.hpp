#pragma once

#include "messages/protocols/common.hpp"

namespace troupe {

/// Stops an order, unless it has been answered. It does not wait behind the tensors on the link,
/// and so may come before the order does.
struct Recall {
  CallId order = 0;
  /// Which of the link's packets of orders it is in, counted from 1.
  std::uint64_t packet = 0;
};
TROUPE_FIELDS(Recall, x.order, x.packet)

/// Keeps an idle session's lease from running out.
struct Renew {};
template <class Inspector>
typename Inspector::result_type inspect(Inspector& f, Renew& /*renew*/) {
  return f();
}

/// A desk, as its client sees it.
using RemoteDesk = Accepts<Recall, Renew>;
using DeskActor = AlsoAccepts<RemoteDesk, LinkLost, Wake>;

}  // namespace troupe

#pragma once

#include "actors/errand.hpp"
#include "runtime/eager/request.hpp"
#include "runtime/remote/kept.hpp"

// The orders that a client gives, and what it makes of their answers.
namespace troupe {

using Ended = std::function<void(const Status&)>;

/// With the deadline, stop, container and rendezvous of `terms`. `read` gets the answer unless that
/// is a failure, and then `ended` is called.
Errand errand_for(const PeerPtr& peer, const Call& terms,
                  std::function<void(const schema::Answer&, std::vector<Tensor>)> read,
                  Ended ended);

/// Makes the node keep its side of the rendezvous for as long as that lasts.
void share_rendezvous(const PeerPtr& peer, const SharedRendezvous& rendezvous);

struct Response {
  schema::Answer answer;
  std::vector<Tensor> tensors;
};

/// Sends an order, and waits for its answer.
Response ask(Peer& peer, Errand errand);

/// How an op or a function is run on a node.
struct RunTerms {
  MirroringPolicy mirroring = MirroringPolicy::none;
  /// Null for an order that starts at once.
  const Kept* lane = nullptr;
  /// If it is set, the order awaits a commit once this has been called.
  Task prepared;
  /// That of the order. 0 takes a new one.
  CallId id = 0;
};

/// Posts `request`, whose inputs must be on that node or in this process. Each output gets its
/// remote value now, and is filled but not published before `ended`.
void post_run(const PeerPtr& peer, const Request& request, const Slots& outputs, const Call& terms,
              RunTerms how, Ended ended);

Errand committing(CallId order);
/// Asks for the value of a remote tensor, which `read` gets.
Errand fetching(const Kept& kept, const Call& terms, std::function<void(Tensor)> read, Ended ended);

/// These wait.
Tensor fetch(const Kept& kept, const Settings& settings);
SlotPtr keep(const PeerPtr& peer, const Tensor& value, const DeviceName& device, bool is_variable,
             const Settings& settings);
/// Gives an order whose one output is a tensor or a variable, and returns that.
SlotPtr ask_for_slot(const PeerPtr& peer, Errand errand);
void define(const PeerPtr& peer, const Definition& function, const Settings& settings);

}  // namespace troupe

#include "troupe/group.hpp"

#include <algorithm>

#include "messages/fail.hpp"
#include "runtime/context_core.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/cluster.hpp"

namespace troupe {

struct Group::Parts {
  std::shared_ptr<ContextCore> core;
  std::shared_ptr<void> coordinator;
};

Group::Group(Context& context, int key, const std::vector<std::string>& tasks, Timeout timeout)
    : parts_(std::make_shared<Parts>(Parts{Internals::core(context)})) {
  require(!tasks.empty(), "a group needs a member");
  std::vector<PeerPtr> owners;
  std::vector<Peer*> peers;
  for (const std::string& task : tasks) {
    Peer* peer =
        owners.emplace_back(parts_->core->cluster()->peer_of(DeviceName::parse(task))).get();
    require(peer != nullptr, "'{}' is not a connected node", task);
    require(std::ranges::count(peers, peer) == 0, "{} is listed twice", task);
    peers.push_back(peer);
  }
  parts_->coordinator = parts_->core->session().form_group(key, peers, deadline_after(timeout));
}

}  // namespace troupe

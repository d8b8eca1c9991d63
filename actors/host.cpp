#include "actors/host.hpp"

#include <future>

#include "actors/actor.hpp"
#include "actors/compute_threads.hpp"
#include "actors/links/tcp_links.hpp"
#include "actors/spawn.hpp"
#include "actors/system_config.hpp"
#include "messages/fail.hpp"
//
#include <caf/io/middleman.hpp>

namespace troupe {
namespace {

constexpr std::chrono::seconds max_startup_time{30};

/// Ends an actor when the last copy of the result is dropped.
template <class Handle>
std::shared_ptr<void> own(const Handle& actor, const char* reason) {
  return {nullptr, [actor, reason](void*) { end_actor(actor, {Code::cancelled, reason}); }};
}

/// A status that one thread waits for.
class Awaited {
 public:
  ReplyPtr reply() const {
    return std::make_shared<Reply>(
        [promise = promise_](Outcome outcome) { promise->set_value(std::move(outcome.status)); });
  }

  void wait(Deadline deadline, std::string_view what) const {
    std::future<Status> future = promise_->get_future();
    if (future.wait_until(deadline) == std::future_status::timeout) {
      fail(Code::deadline_exceeded, "{} did not answer in time", what);
    }
    if (Status status = future.get(); !status.ok()) throw Error(std::move(status));
  }

 private:
  std::shared_ptr<std::promise<Status>> promise_ = std::make_shared<std::promise<Status>>();
};

struct RemotePeer final : Peer {
  void send(Order order, Parcel parcel, Deadline deadline, ReplyPtr reply) override {
    Courier().send(executor,
                   Forward{std::move(order), std::move(parcel), deadline, std::move(reply)});
  }

  void cancel(CallId id, Status reason) override {
    Courier().send(executor, Cancel{id, std::move(reason)});
  }

  RemoteExecutorActor executor;
  std::shared_ptr<void> ownership;
  Invitation invitation;
};

}  // namespace

struct Host::Parts {
  explicit Parts(const Options& options)
      : links(make_tcp_links(options.listen ? std::optional(options.listen->host) : std::nullopt)),
        compute(std::make_shared<ComputeThreads>(compute_threads(options.devices))),
        services(std::make_shared<const Services>(
            Services{options.devices, options.split, compute, links.get()})),
        system(config),
        node(spawn_node(system, services)) {}

  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;

  // Other threads hold actors' handles, which must be gone before the actor system is.
  ~Parts() {
    close({Code::cancelled, "it has shut down"});
    system.await_all_actors_done();
    compute->stop();
    links.reset();
  }

  /// One for each run that the devices may grant, and one for building plans and merging chunks.
  static int compute_threads(const Devices& devices) {
    int count = 1;
    for (const DevicePtr& device : devices) count += device->threads();
    return count;
  }

  void close(const Status& reason) const { end_actor(node, reason); }

  template <class Handle>
  void hand_to_session(const Handle& child) const {
    Courier().send(local.session, Adopt{caf::actor_cast<caf::actor>(child)});
  }

  std::shared_ptr<Links> links;
  std::shared_ptr<ComputeThreads> compute;
  ServicesPtr services;
  SystemConfig config;
  caf::actor_system system;
  NodeActor node;
  LocalSession local;
  std::uint16_t port = 0;
};

Host::Host(const Options& options) : parts_(std::make_unique<Parts>(options)) {
  const Awaited opened;
  Courier().send(parts_->node,
                 OpenSession{[parts = parts_.get(), reply = opened.reply()](LocalSession session) {
                   parts->local = std::move(session);
                   reply->deliver({});
                 }});
  opened.wait(Deadline::clock::now() + max_startup_time, "the node");
  if (!options.listen) return;
  const auto port = parts_->system.middleman().publish(
      RemoteNode(parts_->node), options.listen->port, options.listen->host.c_str(), true);
  if (!port) {
    fail(Code::unavailable, "cannot listen on {}: the port is taken or not allowed",
         to_string(*options.listen));
  }
  parts_->port = *port;
}

Host::~Host() = default;

const Services& Host::services() const {
  return *parts_->services;
}

std::uint16_t Host::port() const {
  return parts_->port;
}

void Host::start(Call call) {
  Courier().send(parts_->local.session, Start{std::move(call)});
}

void Host::enqueue(Call call) {
  Courier().send(parts_->local.executor, Enqueue{std::move(call)});
}

void Host::cancel(CallId id, Status reason) {
  Courier().send(parts_->local.executor, Cancel{id, std::move(reason)});
}

std::unique_ptr<Peer> Host::connect(const Address& address, const std::string& name,
                                    Deadline deadline) {
  auto peer = std::make_unique<RemotePeer>();
  const auto connection = std::make_shared<Connection>();
  const Awaited connected;
  peer->executor = spawn_remote_executor(
      parts_->system, parts_->services,
      {address, name, deadline, [connection](Connection made) { *connection = std::move(made); },
       connected.reply()});
  peer->ownership = own(peer->executor, "the connection was given up");
  parts_->hand_to_session(peer->executor);
  connected.wait(deadline, name);
  peer->invitation = {{name, connection->links}, connection->session};
  return peer;
}

std::shared_ptr<void> Host::form_group(int key, std::span<Peer* const> peers, Deadline deadline) {
  std::vector<Invitation> invitations;
  for (Peer* peer : peers) invitations.push_back(dynamic_cast<RemotePeer&>(*peer).invitation);
  const Awaited formed;
  const GroupActor group =
      spawn_group(parts_->system, parts_->services, key, std::move(invitations), formed.reply());
  auto ownership = own(group, "its owner dropped it");
  parts_->hand_to_session(group);
  formed.wait(deadline, fmt::format("a member of group {}", key));
  return ownership;
}

void Host::close(const Status& reason) {
  parts_->close(reason);
}

}  // namespace troupe

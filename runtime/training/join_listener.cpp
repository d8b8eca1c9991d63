#include "runtime/training/join_listener.hpp"

#include <condition_variable>
#include <mutex>

#include "actors/links/tcp_transport.hpp"
#include "messages/fail.hpp"
#include "runtime/settings.hpp"
#include "troupe/trainer.hpp"

namespace troupe {
namespace {

/// "join.job". Other links' tokens are random.
constexpr std::uint64_t join_token = 0x6a6f696e2e6a6f62;
constexpr std::size_t max_address_bytes = 300;
/// How long one silent client can keep the others out.
constexpr std::chrono::seconds request_timeout{5};

/// The first packet on a link and its loss, for a thread that waits.
class FirstPacket {
 public:
  Link::Events events() const {
    const auto change = [shared = shared_](const auto& how) {
      const std::scoped_lock lock(shared->mutex);
      how(*shared);
      shared->changed.notify_all();
    };
    return {.arrived =
                [change](Packet packet) {
                  change([&](Shared& it) { it.first = it.first.value_or(packet); });
                },
            .lost = [change](Status reason) { change([&](Shared& it) { it.loss = reason; }); }};
  }

  Packet await_packet(Deadline deadline, const std::stop_token& stop = {}) const {
    Shared& it = *shared_;
    std::unique_lock lock(it.mutex);
    it.changed.wait_until(lock, stop, deadline, [&] { return it.first || it.loss; });
    if (it.first) return *it.first;
    throw Error(it.loss.value_or(Status{Code::deadline_exceeded, "no job answers there"}));
  }

  void await_loss(Deadline deadline, const std::stop_token& stop) const {
    std::unique_lock lock(shared_->mutex);
    shared_->changed.wait_until(lock, stop, deadline, [&] { return shared_->loss.has_value(); });
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable_any changed;
    std::optional<Packet> first;
    std::optional<Status> loss;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

void answer_one(Transport& transport, const std::function<void(const std::string&)>& take,
                const std::stop_token& stop) {
  const FirstPacket inbox;
  const LinkPtr link = transport.accept(join_token, inbox.events());
  const Packet offer = inbox.await_packet(deadline_after(request_timeout), stop);
  const Status status = attempt([&] {
    require(offer.header.size() <= max_address_bytes, "the address is too long");
    take(to_string(Address::parse(offer.header)));
  });
  link->send({.header = status.message});
  // Closing this end first could drop the answer.
  inbox.await_loss(deadline_after(request_timeout), stop);
}

}  // namespace

JoinListener::JoinListener(Transport& transport, std::function<void(const std::string&)> take)
    : thread_([&transport, take = std::move(take)](const std::stop_token& stop) {
        while (!stop.stop_requested()) attempt([&] { answer_one(transport, take, stop); });
      }) {}

void offer_node(std::string_view job, std::string_view node,
                const std::filesystem::path& tls_credentials, Timeout timeout) {
  const Address address = Address::parse(job);
  const std::string offered = to_string(Address::parse(node));
  const std::shared_ptr<Transport> transport = make_tcp_transport({.credentials = tls_credentials});
  at(fmt::format("cannot join {}", job), [&] {
    const FirstPacket inbox;
    const LinkPtr link = transport->connect(address, join_token, inbox.events());
    link->send({.header = offered});
    const std::string refusal = inbox.await_packet(deadline_after(timeout)).header;
    if (!refusal.empty()) throw Error(Code::resource_exhausted, refusal);
  });
}

}  // namespace troupe

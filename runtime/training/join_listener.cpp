#include "runtime/training/join_listener.hpp"

#include "actors/links/tcp_transport.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/call_options.hpp"
#include "troupe/trainer.hpp"

namespace troupe {
namespace {

/// "join.job". Other links' tokens are random.
constexpr std::uint64_t join_token = 0x6a6f696e2e6a6f62;
constexpr std::size_t max_address_bytes = 300;
/// How long one silent client can keep the others out.
constexpr std::chrono::seconds request_timeout{5};

/// The futures of a link's first packet and of its loss.
struct LinkFutures {
  Link::Events events() const {
    return {.arrived = [first = first](Packet packet) { first.set_value(std::move(packet)); },
            .lost =
                [first = first, lost = lost](const Status& reason) {
                  first.set_status(reason);
                  lost.set_status(reason);
                }};
  }

  Packet await_packet(TimePoint deadline, const std::stop_token& stop = {}) const {
    throw_if_failed(wait_for(first.future(), {deadline, stop, "no job answers there"}));
    return first.future().take();
  }

  Promise<Packet> first = Promise<Packet>::make();
  Promise<> lost = Promise<>::make();
};

void answer_one(Transport& transport, const std::function<void(const std::string&)>& take,
                const std::stop_token& stop) {
  const LinkFutures inbox;
  const LinkPtr link = transport.accept(join_token, inbox.events());
  const Packet offer = inbox.await_packet(deadline_after(request_timeout), stop);
  const Status status = catch_status([&] {
    require(offer.header.size() <= max_address_bytes, "the address is too long");
    take(to_string(Address::parse(offer.header)));
  });
  link->send({.header = status.message});
  // Closing this end first could drop the answer.
  std::ignore = wait_for(inbox.lost.future(), {deadline_after(request_timeout), stop});
}

}  // namespace

JoinListener::JoinListener(Transport& transport, std::function<void(const std::string&)> take)
    : thread_([&transport, take = std::move(take)](const std::stop_token& stop) {
        while (!stop.stop_requested()) catch_status([&] { answer_one(transport, take, stop); });
      }) {}

void offer_node(std::string_view job, std::string_view node,
                const std::filesystem::path& tls_credentials, Timeout timeout) {
  const Address address = Address::parse(job);
  const std::string offered = to_string(Address::parse(node));
  const std::shared_ptr<Transport> transport = make_tcp_transport({.credentials = tls_credentials});
  with_context(fmt::format("cannot join {}", job), [&] {
    const LinkFutures inbox;
    const LinkPtr link = transport->connect(address, join_token, inbox.events());
    link->send({.header = offered});
    const std::string refusal = inbox.await_packet(deadline_after(timeout)).header;
    if (!refusal.empty()) throw Error(Code::resource_exhausted, refusal);
  });
}

}  // namespace troupe

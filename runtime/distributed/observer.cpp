#include "troupe/observer.hpp"

#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/call_options.hpp"
#include "runtime/distributed/inspection_client.hpp"

namespace troupe {
namespace {

NodeReport inspect(const InspectionClient& client, std::string_view address, std::uint64_t actor,
                   const ActorMessage& message, Timeout timeout) {
  const TimePoint deadline = deadline_after(timeout);
  if (address.empty()) return client.inspect({}, actor, message, deadline);
  const Address node = Address::parse(address);
  return with_context(address, [&] { return client.inspect(node, actor, message, deadline); });
}

}  // namespace

Observer::Observer(const Environment& environment)
    : environment_(environment),
      client_(std::make_shared<const InspectionClient>(Access::node(environment))) {}

NodeReport Observer::report(std::string_view address, Timeout timeout) const {
  return inspect(*client_, address, 0, {}, timeout);
}

NodeReport::Actor Observer::send(std::string_view address, std::uint64_t actor,
                                 const ActorMessage& message, Timeout timeout) const {
  if (actor == 0) fail(Code::not_found, "there is no actor 0");
  NodeReport report = inspect(*client_, address, actor, message, timeout);
  require(report.actors.size() == 1, "{} actors have answered", report.actors.size());
  return std::move(report.actors[0]);
}

}  // namespace troupe

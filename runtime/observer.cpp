#include "troupe/observer.hpp"

#include "actors/lookout.hpp"
#include "messages/fail.hpp"
#include "runtime/internals.hpp"
#include "runtime/settings.hpp"

namespace troupe {
namespace {

NodeReport survey(const Lookout& lookout, std::string_view address, std::uint64_t actor,
                  const ActorMessage& message, Timeout timeout) {
  const Deadline deadline = deadline_after(timeout);
  if (address.empty()) return lookout.survey({}, actor, message, deadline);
  const Address node = Address::parse(address);
  return at(address, [&] { return lookout.survey(node, actor, message, deadline); });
}

}  // namespace

Observer::Observer(const Environment& environment)
    : environment_(environment),
      lookout_(std::make_shared<const Lookout>(Internals::host(environment))) {}

NodeReport Observer::report(std::string_view address, Timeout timeout) const {
  return survey(*lookout_, address, 0, {}, timeout);
}

NodeReport::Actor Observer::send(std::string_view address, std::uint64_t actor,
                                 const ActorMessage& message, Timeout timeout) const {
  if (actor == 0) fail(Code::not_found, "there is no actor 0");
  NodeReport report = survey(*lookout_, address, actor, message, timeout);
  require(report.actors.size() == 1, "{} actors have answered", report.actors.size());
  return std::move(report.actors[0]);
}

}  // namespace troupe

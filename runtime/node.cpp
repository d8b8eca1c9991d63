#include "troupe/node.hpp"

#include "actors/lookout.hpp"
#include "runtime/local_devices.hpp"
#include "runtime/serving/reception.hpp"
#include "runtime/settings.hpp"

namespace troupe {
namespace {

Host::Options node_options(const NodeOptions& options) {
  Host::Options host = host_options(options.environment);
  host.network.listen = listening_address(options.listen, options.insecure, options.environment);
  host.network.admits_other_users = host.network.connects_to_other_users = options.insecure;
  host.hire = hire_workers(options);
  if (!options.advertise.empty()) host.advertised = Address::parse(options.advertise);
  if (options.log) {
    host.network.log =
        Log([log = options.log](const char* event, const auto& subject, const auto& reason) {
          log({event, subject, reason});
        });
  }
  return host;
}

}  // namespace

struct Node::Parts {
  explicit Parts(const Host::Options& options)
      : host(options), address{options.network.listen->host, host.port()} {}

  Host host;
  Address address;
};

Node::Node(const NodeOptions& options) : parts_(std::make_unique<Parts>(node_options(options))) {}

Node::~Node() = default;

std::string Node::address() const {
  return to_string(parts_->address);
}

NodeReport Node::report(Timeout timeout) const {
  return Lookout(parts_->host).survey({}, 0, {}, deadline_after(timeout));
}

bool Node::drain(Timeout timeout) {
  return parts_->host.services().admission->drain(deadline_after(timeout));
}

}  // namespace troupe

#include "troupe/node.hpp"

#include "actors/host.hpp"
#include "actors/links/tcp_links.hpp"
#include "messages/fail.hpp"
#include "runtime/local_devices.hpp"
#include "runtime/partition.hpp"

namespace troupe {

struct Node::Parts {
  Parts(const Address& listen, int threads)
      : host({find_local_devices(threads), split_across_devices, listen}),
        address{listen.host, host.port()} {}

  Host host;
  Address address;
};

Node::Node(const NodeOptions& options) {
  Address listen = Address::parse(options.listen);
  listen.host = resolve_host(listen.host);
  if (!options.insecure && !is_loopback(listen.host)) {
    fail(Code::permission_denied,
         "{} is not loopback, and nodes check nobody's identity; on a network that you trust, "
         "allow it with 'insecure'",
         listen.host);
  }
  parts_ = std::make_unique<Parts>(listen, options.threads);
}

Node::~Node() = default;

std::string Node::address() const {
  return to_string(parts_->address);
}

}  // namespace troupe

#include "actors/waiting_caller.hpp"
#include "messages/fail.hpp"
#include "runtime/context_core.hpp"

namespace troupe {

Context::Context(const ContextOptions& options) : core_(std::make_shared<ContextCore>(options)) {}

Context::~Context() {
  core_->host().close({Code::cancelled, "the context was destroyed"});
}

int Context::threads() const {
  return core_->host().services().devices.front()->threads();
}

std::vector<std::string> Context::devices() const {
  std::vector<std::string> names;
  for (const DevicePtr& device : core_->host().services().devices) {
    names.push_back(to_string(device->name()));
  }
  return names;
}

bool Context::has_kernel(std::string_view device, std::string_view op) const {
  const DeviceName name = DeviceName::parse(device);
  require(core_->peer_of(name) == nullptr, "{} is not in this process", device);
  return find_device(core_->host().services().devices, name)->knows(op);
}

std::string Context::connect(std::string_view address, Timeout timeout) {
  return core_->connect(Address::parse(address), deadline_after(timeout));
}

void Context::sync(Timeout timeout) {
  const Deadline deadline = deadline_after(timeout);
  std::vector callers{std::make_shared<WaitingCaller>()};
  core_->host().enqueue(
      {.id = core_->next_id(), .deadline = deadline, .reply = callers[0]->reply()});
  for (Peer* peer : core_->peers()) {
    callers.push_back(std::make_shared<WaitingCaller>());
    peer->send({core_->next_id(), Order::Kind::sync}, {}, deadline, callers.back()->reply());
  }
  Status first_failure;
  for (const auto& caller : callers) {
    const Status status = attempt([&] { caller->wait(); });
    if (first_failure.ok()) first_failure = status;
  }
  if (!first_failure.ok()) throw Error(first_failure);
}

}  // namespace troupe

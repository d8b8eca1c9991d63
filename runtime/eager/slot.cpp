#include "runtime/eager/slot.hpp"

#include "actors/peer.hpp"
#include "devices/ops/array/literal.hpp"
#include "messages/fail.hpp"

namespace troupe {

SlotPtr Slot::of_variable(VariableStoragePtr storage, Device* device) {
  auto slot = std::make_shared<Slot>();
  slot->kind = Kind::variable;
  slot->storage = std::move(storage);
  slot->device = device;
  return slot;
}

void Slot::wait(const Settings& settings) const {
  if (ready()) return;
  queue->wait([this] { return ready(); }, deadline_after(settings.timeout), settings.stop,
              "the tensor's op");
}

void Slot::require_value() const {
  if (kind == Kind::failure) throw Error(*failure);
  if (kind == Kind::symbol) {
    fail(Code::failed_precondition,
         "a traced tensor has no value, dtype or shape, and no use outside its trace");
  }
}

void Slot::require_usable() const {
  if (kind != Kind::failure) return require_value();
  // Once is enough, however long the chain of ops is.
  constexpr std::string_view prefix = "it depends on an op that failed: ";
  const bool is_said = failure->message.find(prefix) != std::string::npos;
  fail(failure->code, "{}{}", is_said ? "" : prefix, failure->message);
}

TensorType Slot::type() const {
  if (remote) return remote->type;
  if (kind == Kind::variable) return type_of(VariableStorage::read({&storage, 1})[0].value);
  return type_of(kind == Kind::literal ? literal_alone(value) : value);
}

std::string Slot::device_name() const {
  if (remote) return remote->device_name();
  return device != nullptr ? device->full_name() : "";
}

std::string Slot::task() const {
  return remote ? remote->peer->task() : std::string(local_task);
}

Twins& Slot::mirrored() const {
  // Most slots never have any, and so have no lock of their own.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!mirrors) mirrors = std::make_unique<Twins>();
  return *mirrors;
}

void Slot::take_contents(const Slot& other) {
  kind = other.kind;
  device = other.device;
  value = other.value;
  storage = other.storage;
  remote = other.remote;
}

void publish_failure(std::span<const SlotPtr> slots, const Status& failure) {
  const auto shared = std::make_shared<const Status>(failure);
  for (const SlotPtr& slot : slots) {
    slot->kind = Slot::Kind::failure;
    slot->failure = shared;
    slot->publish();
  }
}

}  // namespace troupe

#include "actors/eager/handle_data.hpp"

#include "actors/eager/resources.hpp"
#include "actors/rpc/remote_task.hpp"
#include "devices/ops/array/literal.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

HandleDataPtr HandleData::of_tensor(Tensor value, Kind kind) {
  auto handle = std::make_shared<HandleData>();
  handle->kind = kind;
  handle->value = std::move(value);
  return handle;
}

HandleDataPtr HandleData::of_variable(VariableStoragePtr storage, Device* device) {
  auto handle = std::make_shared<HandleData>();
  handle->kind = Kind::variable;
  handle->storage = std::move(storage);
  handle->device = device;
  return handle;
}

void HandleData::require_value() const {
  producer.throw_if_failed();
  if (kind == Kind::symbol) {
    fail(Code::failed_precondition,
         "a traced tensor has no value, dtype or shape, and no use outside its trace");
  }
}

void HandleData::require_usable() const {
  if (!producer.has_failed()) return require_value();
  // The prefix is said once, however long the chain of ops is.
  constexpr std::string_view prefix = "it depends on an op that failed: ";
  const Status& failure = producer.status();
  const bool has_prefix = failure.message.find(prefix) != std::string::npos;
  fail(failure.code, "{}{}", has_prefix ? "" : prefix, failure.message);
}

bool HandleData::is_table() const {
  return resource && resource->declaration->is_table;
}

TensorType HandleData::type() const {
  if (remote) return remote->type;
  if (kind == Kind::variable) return type_of(VariableStorage::read({&storage, 1})[0].value);
  return type_of(kind == Kind::literal ? literal_alone(value) : value);
}

std::string HandleData::device_name() const {
  if (remote) return remote->device_name();
  return device != nullptr ? device->full_name() : "";
}

std::string HandleData::task() const {
  return remote ? remote->task->task() : std::string(local_task);
}

Mirrors& HandleData::mirrors() const {
  // Most handles never have mirrors, and so have no lock of their own.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!lazy_mirrors) lazy_mirrors = std::make_unique<Mirrors>();
  return *lazy_mirrors;
}

void require_movable(const Tensor& value) {
  if (value.dtype() != DType::variant) return;
  fail(Code::unimplemented, "a tensor list or an optional cannot leave the CPU of its process");
}

void HandleData::copy_contents(const HandleData& other) {
  kind = other.kind;
  device = other.device;
  value = other.value;
  storage = other.storage;
  resource = other.resource;
  remote = other.remote;
}

}  // namespace troupe

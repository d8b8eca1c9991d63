#include "devices/ops/communication/transfer.hpp"

#include <charconv>

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/core/device_name.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

std::string full_name(const std::string& text) {
  const DeviceName name = DeviceName::parse(text);
  require(name.job && name.replica && name.task && name.type && name.index,
          "'{}' is not the full name of a device", text);
  return to_string(name);
}

std::int64_t parse_bits(std::string_view text, int base) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  require(error == std::errc() && end == text.end(), "'{}' is not a number", text);
  return static_cast<std::int64_t>(number);
}

Types send(const Operation& /*op*/) {
  return {};
}

Types receive(const Operation& op) {
  if (op.input_count() == 0 || op.shape(0).rank() == 0) throw ValueNeeded();
  return {{op.dtype(0), Shape(std::span(op.shape(0).begin() + 1, op.shape(0).end()))}};
}

}  // namespace

std::string transfer_key(const Attributes& attributes) {
  const auto bits = [&](std::string_view name) {
    return static_cast<std::uint64_t>(attributes.get<std::int64_t>(name, 0));
  };
  const auto& name = attributes.get<std::string>("tensor_name");
  require(!name.empty() && name.find(';') == std::string::npos, "'{}' cannot name a tensor", name);
  return fmt::format(
      "{};{:016x};{};{};{}:{}", full_name(attributes.get<std::string>("send_device")),
      bits("send_device_incarnation"), full_name(attributes.get<std::string>("recv_device")), name,
      bits("frame"), bits("iteration"));
}

Attributes transfer_attributes(std::string_view key) {
  return with_context(fmt::format("key '{}'", key), [&] {
    const auto take = [&](char separator) {
      const std::size_t end = key.find(separator);
      require(end != std::string_view::npos, "it has too few parts");
      return std::exchange(key, key.substr(end + 1)).substr(0, end);
    };
    Attributes attributes{{"send_device", full_name(std::string(take(';')))},
                          {"send_device_incarnation", parse_bits(take(';'), 16)},
                          {"recv_device", full_name(std::string(take(';')))},
                          {"tensor_name", std::string(take(';'))},
                          {"frame", parse_bits(take(':'), 10)},
                          {"iteration", parse_bits(key, 10)}};
    transfer_key(attributes);
    return attributes;
  });
}

Tensor type_hint(const std::optional<TensorType>& type) {
  if (!type || type->shape.rank() == Shape::max_rank || type->dtype == DType::variant) {
    return Tensor::scalar(false);
  }
  return Tensor::build(type->dtype, followed_by({0}, type->shape, 0), [](void*) {});
}

RendezvousScope rendezvous_scope_of(std::string_view op, const Attributes& attributes) {
  if (!op.starts_with('_')) return RendezvousScope::caller;
  return attributes.get("is_cross_task", false) ? RendezvousScope::cross_task
                                                : RendezvousScope::local;
}

std::pair<std::string, std::string> tasks_of_transfer(std::string_view key) {
  const Attributes parts = transfer_attributes(key);
  const auto task = [&](std::string_view device) {
    return DeviceName::parse(parts.get<std::string>(device)).task_name();
  };
  return {task("send_device"), task("recv_device")};
}

OpRegistrations transfer_ops() {
  // Troupe adds the frame and the iteration, which TensorFlow takes from its executor.
  const std::string key =
      "; tensor_name, send_device, recv_device: string, send_device_incarnation: int, "
      "client_terminated = false, frame = 0, iteration = 0";
  const std::string planned = key + ", tensor_type: type, is_cross_task = false";
  constexpr Trait sends = Trait::stateful | Trait::send;
  constexpr Trait receives = Trait::stateful | Trait::receive;
  return {
      {"Send(tensor: T)" + key, Family::exchange, send, sends},
      {"Recv() -> tensor: tensor_type" + key, Family::exchange, receive, receives},
      {"_Send(tensor: T)" + planned, Family::exchange, send, sends},
      {"_Recv(type_hint: Thint...) -> tensor: tensor_type" + planned, Family::exchange, receive,
       receives},
  };
}

}  // namespace troupe

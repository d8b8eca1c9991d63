#include "devices/ops/transfer.hpp"

#include <charconv>

#include "devices/ops/registry.hpp"
#include "messages/device_name.hpp"
#include "messages/fail.hpp"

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
  const Attributes& attributes = op.attributes();
  if (!attributes.has("dims")) throw ValueNeeded();
  return {{attributes.get<DType>("tensor_type"), Shape(attributes.get<Ints>("dims"))}};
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
  return at(fmt::format("key '{}'", key), [&] {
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

Meeting meeting_of(std::string_view op, const Attributes& attributes) {
  if (!op.starts_with('_')) return Meeting::supplied;
  return attributes.get("is_joint", false) ? Meeting::joint : Meeting::within_call;
}

std::pair<std::string, std::string> tasks_of_transfer(std::string_view key) {
  const Attributes parts = transfer_attributes(key);
  const auto task = [&](std::string_view device) {
    return DeviceName::parse(parts.get<std::string>(device)).task_name();
  };
  return {task("send_device"), task("recv_device")};
}

OpDefinitions transfer_ops() {
  const std::vector<std::string_view> attributes{
      "tensor_name", "send_device", "send_device_incarnation", "recv_device", "frame",
      "iteration",   "tensor_type", "client_terminated"};
  std::vector<std::string_view> planned = attributes;
  planned.insert(planned.end(), {"is_joint", "dims"});
  return {
      {"Send", {1, 0}, Family::exchange, send, attributes, {}, true},
      {"Recv", {0}, Family::exchange, receive, attributes, {}, true},
      {"_Send", {1, 0}, Family::exchange, send, planned, {}, true},
      {"_Recv", {0}, Family::exchange, receive, planned, {}, true},
  };
}

}  // namespace troupe

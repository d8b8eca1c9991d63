#include <dlfcn.h>
#include <fmt/core.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <future>
#include <iostream>
#include <troupe/about.hpp>

#include "shell/language/value.hpp"
#include "shell/terminal/console.hpp"
#include "support/flags.hpp"
#include "support/json.hpp"

namespace troupe::cli {
namespace {

using Clock = std::chrono::steady_clock;
using shell::Words;

constexpr int round_trips = 5;

struct DeviceCheck {
  std::string name;
  Status status;
};

struct NodeCheck {
  std::string address;
  std::string task;
  Status status;
  Timeout round_trip = Timeout::max();
  std::vector<DeviceCheck> devices;
};

struct LinkCheck {
  std::string from;
  std::string to;
  Status status;
};

struct Report {
  std::map<std::string, std::string> versions;
  int threads = 0;
  std::vector<DeviceCheck> devices;
  std::vector<NodeCheck> nodes;
  std::vector<LinkCheck> links;
};

Status attempt(const std::function<void()>& check) {
  try {
    check();
    return {};
  } catch (const Error& error) {
    // Removes task names from the message. They are arbitrary here, and the address follows each.
    Status status = error.status();
    for (std::size_t task = 0; (task = status.message.find("/job:", task)) != std::string::npos;
         ++task) {
      const std::size_t end = std::min(status.message.find(' ', task), status.message.size());
      if (status.message.compare(end, 4, " at ") == 0) status.message.erase(task, end + 4 - task);
    }
    return status;
  }
}

/// The CUDA version that NVIDIA's driver serves, or why it does not matter.
std::string cuda_driver() {
  if (TROUPE_HAS_CUDA == 0) return "not in this build";
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto query = driver != nullptr
                         ? reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDriverGetVersion"))
                         : nullptr;
  int version = 0;
  if (query == nullptr || query(&version) != 0) return "no driver";
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// Has each device whose name starts with `task` compute a matmul.
std::vector<DeviceCheck> check_devices(const Context& context, const std::string& task) {
  std::vector<DeviceCheck> checks;
  for (const DeviceInfo& device : context.devices()) {
    const std::string name = shell::short_device(device.name);
    if (task.empty() ? name.starts_with('/') : !name.starts_with(task + "/")) continue;
    const Status status = attempt([&] {
      const TensorHandle x = context.tensor({{1.0F, 2.0F}, {3.0F, 4.0F}}, device.name);
      const Tensor y = context.execute("MatMul", {x, x}, {}, {.device = device.name})[0].get();
      if (!std::ranges::equal(y.values<float>(), std::vector{7.0F, 10.0F, 15.0F, 22.0F})) {
        throw Error(Code::internal, "a matmul came out wrong");
      }
    });
    checks.push_back({name.substr(name.rfind(device.type)), status});
  }
  return checks;
}

NodeCheck check_node(Context& context, const std::string& address, Timeout timeout) {
  NodeCheck node{address};
  node.status = attempt([&] {
    node.task = context.connect(address, timeout);
    for (int i = 0; i < round_trips; ++i) {
      const Clock::time_point start = Clock::now();
      context.tensor(Tensor::scalar(0), node.task + "/device:CPU:0");
      node.round_trip = std::min<Timeout>(node.round_trip, Clock::now() - start);
    }
    node.devices = check_devices(context, node.task);
  });
  return node;
}

LinkCheck check_link(const Context& context, const NodeCheck& from, const NodeCheck& to) {
  const Status status = attempt([&] {
    const TensorHandle x = context.tensor(Tensor::scalar(1.0F), from.task + "/device:CPU:0");
    x.to(to.task + "/device:CPU:0").get();
  });
  return {from.address, to.address, status};
}

/// Runs the checks concurrently, so that those that never answer cost one timeout together.
template <class Check>
auto check_each(std::size_t count, const Check& check) {
  std::vector<std::future<decltype(check(0))>> pending;
  for (std::size_t i = 0; i < count; ++i)
    pending.push_back(std::async(std::launch::async, check, i));
  std::vector<decltype(check(0))> checks;
  for (auto& each : pending) checks.push_back(each.get());
  return checks;
}

Report run_checks(const DoctorFlags& flags) {
  const Timeout timeout(flags.timeout_s);
  Context context(flags.environment(), {.timeout = timeout});
  Report found{about().versions, context.environment().threads(), check_devices(context, "")};
  found.versions["troupe"] = TROUPE_VERSION;
  found.versions["OpenSSL"] = OpenSSL_version(OPENSSL_VERSION_STRING);
  found.versions["CUDA"] = cuda_driver();
  found.nodes = check_each(flags.connect.size(), [&](std::size_t i) {
    return check_node(context, flags.connect[i], timeout);
  });
  std::vector<NodeCheck> ring = found.nodes;
  std::erase_if(ring, [](const NodeCheck& node) { return !node.status.ok(); });
  found.links = check_each(ring.size() > 1 ? ring.size() : 0, [&](std::size_t i) {
    return check_link(context, ring[i], ring[(i + 1) % ring.size()]);
  });
  return found;
}

Json error_json(const Status& status) {
  return status.ok() ? Json() : Json(Error(status).what());
}

Json devices_json(const std::vector<DeviceCheck>& devices) {
  Json list = Json::array();
  for (const auto& [name, status] : devices) {
    list.push_back({{"name", name}, {"error", error_json(status)}});
  }
  return list;
}

void print_checks_json(const Report& found, bool all_ok) {
  Json nodes = Json::array();
  for (const NodeCheck& node : found.nodes) {
    nodes.push_back(
        {{"address", node.address},
         {"round_trip_us", node.status.ok() ? Json(node.round_trip.count() * 1e6) : Json()},
         {"devices", devices_json(node.devices)},
         {"error", error_json(node.status)}});
  }
  Json links = Json::array();
  for (const auto& [from, to, status] : found.links) {
    links.push_back({{"from", from}, {"to", to}, {"error", error_json(status)}});
  }
  std::cout << to_line({{"ok", all_ok},
                        {"versions", found.versions},
                        {"threads", found.threads},
                        {"devices", devices_json(found.devices)},
                        {"nodes", nodes},
                        {"links", links}});
}

/// One line of the report. `detail` is shown if the check has passed.
struct Line {
  std::string subject;
  Status status;
  std::string detail;
};

std::vector<Line> lines_of(const Report& found) {
  std::vector<Line> lines;
  for (const auto& [name, status] : found.devices) {
    lines.push_back(
        {name, status, name.starts_with("CPU") ? shell::counted(found.threads, "thread") : ""});
  }
  for (const NodeCheck& node : found.nodes) {
    const std::string speed = node.status.ok() ? shell::time_text(node.round_trip.count()) : "";
    lines.push_back({node.address, node.status, "answers in " + speed});
    for (const auto& [name, status] : node.devices)
      lines.push_back({node.address + " " + name, status});
  }
  for (const auto& [from, to, status] : found.links) {
    lines.push_back({fmt::format("{} to {}", from, to), status});
  }
  return lines;
}

void print_checks(const Report& found) {
  std::vector<Words> rows{{"troupe", found.versions.at("troupe")}};
  for (const auto& [name, version] : found.versions) {
    if (name != "troupe") rows.push_back({name, version});
  }
  shell::print_list(rows);
  shell::print("");
  rows.clear();
  for (const auto& [subject, status, detail] : lines_of(found)) {
    rows.push_back(
        {subject, status.ok() ? "ok" : "FAILED", status.ok() ? detail : Error(status).what()});
  }
  shell::print_list(rows);
}

}  // namespace

void doctor(const DoctorFlags& flags) {
  const Report found = run_checks(flags);
  std::vector<Line> failed = lines_of(found);
  const std::size_t checks = failed.size();
  std::erase_if(failed, [](const Line& line) { return line.status.ok(); });
  if (flags.json) {
    print_checks_json(found, failed.empty());
  } else {
    print_checks(found);
  }
  if (failed.empty()) return;
  throw Error(failed[0].status.code, fmt::format("{} of {} checks failed, the first for {}",
                                                 failed.size(), checks, failed[0].subject));
}

}  // namespace troupe::cli

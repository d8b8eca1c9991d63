#include "metrics_server.hpp"

#include <civetweb.h>
#include <fmt/core.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <array>

#include "join.hpp"

namespace troupe::cli {
namespace {

using prometheus::MetricType;

struct Page {
  int status = 200;
  std::string body;
};

class Families {
 public:
  void add(MetricType type, const std::string& name, const std::string& help, double value,
           std::vector<prometheus::ClientMetric::Label> labels = {}) {
    auto family = std::ranges::find(all_, "troupe_" + name, &prometheus::MetricFamily::name);
    if (family == all_.end()) family = all_.insert(family, {"troupe_" + name, help, type});
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    metric.label = std::move(labels);
    (type == MetricType::Counter ? metric.counter.value : metric.gauge.value) = value;
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(all_); }

 private:
  std::vector<prometheus::MetricFamily> all_;
};

Page metrics_of(const NodeReport& report) {
  Families families;
  const auto gauge = [&](const char* name, const char* help, auto value,
                         std::vector<prometheus::ClientMetric::Label> labels = {}) {
    families.add(MetricType::Gauge, name, help, static_cast<double>(value), std::move(labels));
  };
  const auto counter = [&](const char* name, const char* help, auto value,
                           std::vector<prometheus::ClientMetric::Label> labels = {}) {
    families.add(MetricType::Counter, name, help, static_cast<double>(value), std::move(labels));
  };
  std::chrono::nanoseconds longest_wait{};
  for (const NodeReport::Actor& actor : report.actors) {
    for (const NodeReport::Wait& wait : actor.waits)
      longest_wait = std::max(longest_wait, wait.age);
  }
  const NodeReport::Totals& totals = report.totals;
  gauge("build_info", "The version, as a label", 1, {{"version", TROUPE_VERSION}});
  gauge("uptime_seconds", "Since the node started", Timeout(report.uptime).count());
  gauge("draining", "1 while it refuses new calls", report.is_draining);
  gauge("actors", "Those that are alive", report.actors.size() + report.omitted_actors);
  gauge("sessions", "Clients that have a session", report.sessions);
  gauge("session_memory_bytes", "Host memory that they hold", report.session_bytes);
  gauge("running_steps", "Calls under way", report.running_steps);
  gauge("longest_wait_seconds", "The age of the oldest wait", Timeout(longest_wait).count());
  const char* steps = "Calls that have ended, but for the briefest";
  counter("steps_total", steps, totals.steps, {{"outcome", "ok"}});
  counter("steps_total", steps, totals.failed_steps, {{"outcome", "failed"}});
  counter("collectives_total", "Collectives that have succeeded", totals.collectives);
  counter("link_sent_bytes_total", "Sent on links", totals.bytes_sent);
  counter("link_received_bytes_total", "Received on links", totals.bytes_received);
  for (const NodeReport::Device& device : report.devices) {
    const std::vector<prometheus::ClientMetric::Label> labels{{"device", device.name}};
    gauge("device_up", "0 once it has failed", device.failure.ok(), labels);
    gauge("device_threads", "The threads that it may grant", device.threads, labels);
    counter("device_busy_seconds_total", "Time granted to runs, over all threads",
            Timeout(device.busy).count(), labels);
    gauge("device_waiting_runs", "Runs that wait for threads", device.waiting_runs, labels);
    gauge("device_memory_bytes", "In use on a GPU, or resident in the process", device.bytes_in_use,
          labels);
  }
  return {.body = families.text()};
}

Page health_of(const NodeReport& report) {
  if (report.is_draining) return {503, "draining\n"};
  for (const NodeReport::Device& device : report.devices) {
    if (!device.failure.ok()) return {503, device.name + ": " + device.failure.message + "\n"};
  }
  return {.body = "ok\n"};
}

Page page_at(std::string_view path, const Node& node) {
  if (path == "/metrics") return metrics_of(node.report());
  if (path == "/health" || path == "/healthz") return health_of(node.report());
  return {404, "there are /metrics and /health\n"};
}

/// It takes every request, so the library serves no file.
int answer(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  const std::string_view method = request.request_method;
  Page page{405, "only GET and HEAD are served\n"};
  try {
    if (method == "GET" || method == "HEAD") {
      page = page_at(request.local_uri != nullptr ? request.local_uri : "",
                     *static_cast<const Node*>(request.user_data));
    }
  } catch (const std::exception& error) {
    page = {503, std::string(error.what()) + "\n"};
  }
  const std::string response = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
      "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
      page.status, mg_get_response_code_text(connection, page.status), page.body.size(),
      method == "HEAD" ? "" : page.body);
  mg_write(connection, response.data(), response.size());
  return page.status;
}

}  // namespace

MetricsServer::MetricsServer(const std::string& address, const Node& node)
    : server_(nullptr, mg_stop) {
  const std::string port = address.substr(address.rfind(':') + 1);
  // The library would read a bare port as all of the machine's addresses, and a comma as a list.
  if (address.starts_with(':') || port == address || port.empty() ||
      port.find_first_not_of("0123456789") != std::string::npos ||
      address.find(',') != std::string::npos) {
    throw Error(Code::invalid_argument, fmt::format("--metrics: '{}' is not HOST:PORT", address));
  }
  std::array<const char*, 7> options{"listening_ports",    address.c_str(), "num_threads", "8",
                                     "request_timeout_ms", "3000",          nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = answer;
  mg_init_library(0);
  server_.reset(mg_start(&callbacks, const_cast<Node*>(&node), options.data()));
  mg_server_port bound{};
  if (!server_ || mg_get_server_ports(server_.get(), 1, &bound) != 1) {
    throw Error(Code::unavailable,
                fmt::format("--metrics: cannot listen on {}: it is in use, or not this machine's",
                            address));
  }
  address_ = fmt::format("{}:{}", host_of(address), bound.port);
}

}  // namespace troupe::cli

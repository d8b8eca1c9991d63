#include "commands/metrics_pages.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

namespace troupe::cli {
namespace {

using prometheus::MetricType;
using Page = HttpServer::Page;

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

}  // namespace

Page page_at(std::string_view path, const Node& node) {
  if (path == "/metrics") return metrics_of(node.report());
  if (path == "/health" || path == "/healthz") return health_of(node.report());
  return {404, "there are /metrics and /health\n"};
}

}  // namespace troupe::cli

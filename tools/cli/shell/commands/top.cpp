// The command `top`.

#include <fmt/core.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "shell/commands/process_reports.hpp"
#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds interval{1};
constexpr int poll_ms = 20;

/// Makes the terminal deliver each key at once and without an echo, for as long as it exists.
class RawTerminalMode {
 public:
  RawTerminalMode() {
    tcgetattr(STDIN_FILENO, &before_);
    termios raw = before_;
    raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  RawTerminalMode(const RawTerminalMode&) = delete;
  RawTerminalMode& operator=(const RawTerminalMode&) = delete;
  ~RawTerminalMode() { tcsetattr(STDIN_FILENO, TCSANOW, &before_); }

 private:
  termios before_{};
};

/// Waits for the next refresh. False if the user has pressed q or Ctrl-C.
bool wait_for_refresh(const Session& session) {
  for (const Clock::time_point end = Clock::now() + interval; Clock::now() < end;) {
    if (session.stop.stop_requested()) return false;
    pollfd keyboard{.fd = session.is_interactive ? STDIN_FILENO : -1, .events = POLLIN};
    char key = 0;
    if (poll(&keyboard, 1, poll_ms) > 0 && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')) {
      return false;
    }
  }
  return true;
}

std::string size_text(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, units.at(unit));
}

/// What has changed in one process between two of its reports.
class Change {
 public:
  Change(const NodeReport& before, const NodeReport& after)
      : before_(&before), after_(&after), seconds_(Timeout(after.uptime - before.uptime).count()) {}

  double rate(std::uint64_t NodeReport::Totals::* total) const {
    return static_cast<double>(after_->totals.*total - before_->totals.*total) / seconds_;
  }

  std::string load(const NodeReport::Device& device) const {
    if (!device.failure.ok()) return "failed";
    const auto earlier =
        std::ranges::find(before_->devices, device.name, &NodeReport::Device::name);
    if (earlier == before_->devices.end()) return "-";
    const double busy = Timeout(device.busy - earlier->busy).count();
    return fmt::format("{:.0f}% of {}", 100 * busy / seconds_ / device.threads, device.threads);
  }

 private:
  const NodeReport* before_;
  const NodeReport* after_;
  double seconds_;
};

void add_rows(const Process& process, const std::vector<Process>& before,
              std::vector<Words>& rows) {
  using Totals = NodeReport::Totals;
  const NodeReport& report = process.report;
  const auto earlier = std::ranges::find(before, process.address, &Process::address);
  // A process that is new, or has restarted, is measured from its start.
  const NodeReport start;
  const bool is_known = earlier != before.end() && earlier->report.uptime < report.uptime;
  const Change change(is_known ? earlier->report : start, report);
  for (const NodeReport::Device& device : report.devices) {
    Words& row = rows.emplace_back(Words{"", device.name, change.load(device),
                                         std::to_string(device.waiting_runs),
                                         size_text(static_cast<double>(device.bytes_in_use))});
    if (&device != report.devices.data()) continue;
    row[0] = process.title();
    row.insert(row.end(), {std::to_string(report.running_steps),
                           fmt::format("{:.1f}", change.rate(&Totals::steps)),
                           std::to_string(report.totals.failed_steps),
                           size_text(change.rate(&Totals::bytes_received)),
                           size_text(change.rate(&Totals::bytes_sent))});
  }
}

void draw(const std::vector<Process>& before, const std::vector<Process>& after) {
  std::vector<Words> rows{
      {"NODE", "DEVICE", "BUSY", "QUEUE", "MEMORY", "STEPS", "STEPS/S", "FAILED", "IN/S", "OUT/S"}};
  for (const Process& process : after) add_rows(process, before, rows);
  print_table(rows);
  print_failures(after);
}

}  // namespace

void top(const Request& request) {
  Session& session = request.session;
  std::optional<RawTerminalMode> keys;
  if (session.is_interactive) keys.emplace();
  std::vector<Process> before = collect_reports(session, request.words);
  while (wait_for_refresh(session)) {
    std::vector<Process> after = collect_reports(session, request.words);
    if (session.is_interactive) clear_screen();
    draw(before, after);
    if (!session.is_interactive) return;
    print({{"q or Ctrl-C ends this", Style::dim}});
    before = std::move(after);
  }
  if (!session.is_interactive) throw Error(Code::cancelled, "interrupted");
}

}  // namespace troupe::cli::shell

#include "shell/language/session.hpp"

#include <cstdlib>

#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

constexpr std::size_t max_abandoned_calls = 64;
constexpr std::chrono::milliseconds poll_interval{10};

void warn(const std::string& message) {
  print_to_stderr({{"warning:", Style::yellow}, {" " + message}});
}

}  // namespace

Session::Session(const ShellFlags& flags)
    : context(flags.environment(), {.warn = warn}),
      queue(context, Executor::Mode::async),
      observer(context.environment()),
      timeout(flags.timeout_s) {}

Value Session::interruptibly(std::function<Value()> work) {
  const auto has_returned = [](const std::future<Value>& future) {
    return future.wait_for(poll_interval) == std::future_status::ready;
  };
  abandoned_calls_.remove_if(has_returned);
  if (abandoned_calls_.size() >= max_abandoned_calls) {
    throw Error(Code::resource_exhausted, "too many cancelled calls have yet to end");
  }
  std::future<Value> result = std::async(std::launch::async, std::move(work));
  while (!has_returned(result)) {
    if (!stop.stop_requested()) continue;
    abandoned_calls_.push_back(std::move(result));
    throw Error(Code::cancelled, "the call was cancelled");
  }
  return result.get();
}

std::string Session::connect(const std::string& address) {
  const Value task = interruptibly(
      [this, address, limit = std::min(timeout, connect_timeout), token = stop.get_token()] {
        const std::string added = context.connect(address, limit);
        if (!token.stop_requested()) return Value{added};
        context.disconnect(added);
        throw Error(Code::cancelled, "the call was cancelled");
      });
  addresses[*task.as<std::string>()] = address;
  return *task.as<std::string>();
}

void Session::sync() {
  Status reported;
  try {
    context.sync();
  } catch (const Error& error) {
    if (stop.stop_requested()) throw;
    reported = error.status();
  }
  // A job's own failure also says which statement it was.
  if (const std::optional<Status> failure = jobs.take_first_failure()) throw Error(*failure);
  if (!reported.ok() && reported.code != Code::cancelled) throw Error(reported);
}

void Session::forget_cancellations() {
  if (!jobs.has_only_cancellations()) return;
  jobs.forget_cancellations();
  try {
    context.sync();
  } catch (const Error& error) {
    if (error.code() != Code::cancelled) throw;
  }
}

Words Session::device_names() const {
  Words all;
  for (const DeviceInfo& device : context.devices()) all.push_back(short_device(device.name));
  return all;
}

std::string with_home(const std::string& path) {
  const char* home = secure_getenv("HOME");
  return home != nullptr && path.starts_with("~/") ? home + path.substr(1) : path;
}

}  // namespace troupe::cli::shell

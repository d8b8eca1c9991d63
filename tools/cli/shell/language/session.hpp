#pragma once

#include <functional>
#include <future>
#include <list>
#include <map>
#include <troupe/observer.hpp>

#include "shell/language/jobs.hpp"
#include "shell/language/value.hpp"
#include "support/flags.hpp"

namespace troupe::cli::shell {

using Names = std::map<std::string, Value, std::less<>>;

/// What lasts from one statement to the next.
struct Session {
  explicit Session(const ShellFlags& flags);

  /// Runs `work`, which takes no stop token, on another thread. Ctrl-C leaves it behind to end by
  /// its own deadline, so it must own all that it uses, apart from the context.
  Value interruptibly(std::function<Value()> work);
  /// Returns the node's task name.
  std::string connect(const std::string& address);
  /// Waits for all jobs, and throws the first failure among those that were not cancelled.
  void sync();
  /// Syncs an idle executor whose only failures are cancellations, so that it accepts side effects
  /// again.
  void forget_cancellations();
  /// The short names of all devices.
  Words device_names() const;

  Context context;
  /// The executor of async mode.
  Executor queue;
  Observer observer;
  bool is_async = false;
  Timeout timeout;
  PlacementPolicy placement = PlacementPolicy::silent;
  MirroringPolicy mirroring = MirroringPolicy::none;
  int open_steps = 0;
  int last_group_key = 0;

  Names names;
  /// The text of each function, by its name.
  std::map<std::string, std::string, std::less<>> definitions;
  /// Each node's address, keyed by its task.
  std::map<std::string, std::string> addresses;
  Jobs jobs;

  /// Stops the current statement. Ctrl-C fires it while the statement runs, and `cancel` later.
  std::stop_source stop;
  bool is_interactive = false;
  bool has_ended = false;

 private:
  std::list<std::future<Value>> abandoned_calls_;
};

/// Expands a leading "~" to the user's home folder.
std::string with_home(const std::string& path);

template <class Map>
Words keys_of(const Map& map) {
  Words keys;
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace troupe::cli::shell

#pragma once

#include <thread>

#include "runtime/c_api/core/creating_process.hpp"
#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/eager/counted.hpp"
#include "runtime/c_api/eager/device_names.hpp"
#include "runtime/c_api/eager/executor.hpp"
#include "runtime/core/access.hpp"

namespace troupe::c_api {

/// How a thread's ops run.
struct ThreadSettings {
  SharedExecutorPtr executor;
  ResolvedOptions options;
};

/// The settings of each thread in one context. A Scope will not do, because it has to end on its
/// own thread, and a context is deleted on any.
class ThreadSettingsTable {
 public:
  explicit ThreadSettingsTable(const Context& context);

  /// The calling thread's. They are valid until it changes them.
  const ThreadSettings& current() const {
    return is_used_.load(std::memory_order_relaxed) ? look_up() : defaults_;
  }
  void set_current(ThreadSettings settings);
  /// The default executor, and then those that threads use.
  std::vector<SharedExecutorPtr> executors() const;

 private:
  struct Entry {
    /// Tells a thread from an earlier one with the same id, whose entry it takes over.
    std::uint64_t serial = 0;
    ThreadSettings settings;
  };

  const ThreadSettings& look_up() const;

  const ThreadSettings defaults_;
  std::atomic<bool> is_used_ = false;
  mutable std::mutex mutex_;
  std::map<std::thread::id, Entry> entries_;
};

/// Throws InvalidArgument, naming `what`, for null.
template <class T>
T& non_null(T* pointer, std::string_view what) {
  if (pointer == nullptr) [[unlikely]]
    fail(Code::invalid_argument, "the {} is null", what);
  return *pointer;
}

using ContextPtr = boost::intrusive_ptr<TFE_Context>;

}  // namespace troupe::c_api

/// The program has one reference, and each op and handle has another. Deleting it closes it.
struct TFE_Context : troupe::c_api::Counted<TFE_Context> {
  TFE_Context(const troupe::Environment& environment, const troupe::ContextOptions& options)
      : context(environment, options) {}

  const troupe::ContextImplPtr& impl() const { return troupe::Access::context(context); }

  troupe::c_api::CreatingProcess process;
  troupe::Context context;
  troupe::c_api::ThreadSettingsTable threads{context};
  troupe::c_api::DeviceNames devices{context};
  /// The runtime's own setting is fixed, so that is always soft, and ops check their devices here.
  std::atomic<bool> is_soft = false;
};

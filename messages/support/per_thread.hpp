#pragma once

#include <utility>

namespace troupe {

/// The calling thread's `T`, which `make` returns at the first use. Each lambda has its own.
///
/// A program's exit handlers run after the main thread's thread-local objects have been destroyed.
/// A use that late gets a new `T`, which is never destroyed.
template <class Make, class T = decltype(std::declval<Make>()())>
T& per_thread(Make make) {
  thread_local T* instance = nullptr;
  struct Owner {
    ~Owner() { delete std::exchange(instance, nullptr); }
  };
  if (instance == nullptr) [[unlikely]] {
    thread_local const Owner owner;
    instance = new T(make());
  }
  return *instance;
}

}  // namespace troupe

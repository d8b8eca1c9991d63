#pragma once

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>

namespace troupe::c_api {

/// Counts the references to a `T`, starting with its maker's. Most handles never get another, and
/// so need no atomic write, which intrusive_ref_counter would make twice.
template <class T>
class Counted {
  friend T;
  Counted() = default;

  friend void intrusive_ptr_add_ref(T* object) {
    object->references_.fetch_add(1, std::memory_order_relaxed);
  }
  friend void intrusive_ptr_release(T* object) {
    if (object->references_.load(std::memory_order_acquire) == 1 ||
        object->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete object;
    }
  }

  std::atomic<std::size_t> references_ = 1;
};

template <class T, class... Args>
boost::intrusive_ptr<T> make_counted(Args&&... args) {
  return {new T(std::forward<Args>(args)...), false};
}

}  // namespace troupe::c_api

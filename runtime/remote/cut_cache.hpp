#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "devices/function_ref.hpp"
#include "messages/fingerprint.hpp"

namespace troupe {

struct Cut;

/// The ways in which one function was cut last. Any thread may use it.
class CutCache {
 public:
  using CutPtr = std::shared_ptr<const Cut>;
  static constexpr std::size_t capacity = 16;

  CutPtr find_or_make(const Fingerprint& key, FunctionRef<CutPtr()> make) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(cuts_, key, &Entry::first);
    if (found != cuts_.end()) {
      cuts_.splice(cuts_.begin(), cuts_, found);
    } else {
      cuts_.emplace_front(key, make());
      if (cuts_.size() > capacity) cuts_.pop_back();
    }
    return cuts_.front().second;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    cuts_.clear();
  }

 private:
  using Entry = std::pair<Fingerprint, CutPtr>;

  std::mutex mutex_;
  /// The most recently used first.
  std::list<Entry> cuts_;
};

}  // namespace troupe

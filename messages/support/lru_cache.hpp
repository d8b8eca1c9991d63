#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <list>
#include <unordered_map>

namespace troupe {

/// A map that evicts its least recently used entries once their costs add up to more than its
/// capacity. It is not thread-safe. Every method that removes entries returns them, so that the
/// caller can destroy them after it has released its lock.
template <class Key, class Value, class Hash = std::hash<Key>>
class LruCache {
 public:
  struct Entry {
    Key key;
    Value value;
    std::size_t cost;
  };
  using Entries = std::list<Entry>;

  explicit LruCache(std::size_t capacity = std::numeric_limits<std::size_t>::max())
      : capacity_(capacity) {}
  LruCache(const LruCache&) = delete;
  LruCache& operator=(const LruCache&) = delete;

  /// Makes the entry the most recently used one. Returns null on a miss.
  Value* find(const Key& key) {
    // Callers often repeat a key, and comparing it is cheaper than hashing it.
    if (!entries_.empty() && entries_.front().key == key) return &entries_.front().value;
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  /// Like `find`, but it does not count as a use.
  const Value* peek(const Key& key) const {
    const auto found = index_.find(key);
    return found == index_.end() ? nullptr : &found->second->value;
  }

  /// Returns the entry that the new one replaces, and those that it evicts. An entry that costs
  /// more than the capacity evicts everything, itself included.
  Entries insert(Key key, Value value, std::size_t cost = 1) {
    Entries removed = erase(key);
    Entries added;
    added.push_back({std::move(key), std::move(value), cost});
    index_.emplace(added.front().key, added.begin());
    entries_.splice(entries_.begin(), added);
    cost_ += cost;
    while (cost_ > capacity_) removed.splice(removed.end(), evict());
    return removed;
  }

  /// Removes the least recently used entry. The cache must not be empty.
  Entries evict() { return extract(std::prev(entries_.end())); }

  Entries erase(const Key& key) {
    const auto found = index_.find(key);
    return found == index_.end() ? Entries() : extract(found->second);
  }

  /// Calls `predicate` with each entry, from the most to the least recently used.
  template <class Predicate>
  Entries erase_if(Predicate predicate) {
    Entries removed;
    for (auto next = entries_.begin(); next != entries_.end();) {
      if (const auto entry = next++; predicate(*entry)) {
        removed.splice(removed.end(), extract(entry));
      }
    }
    return removed;
  }

  Entries clear() {
    return erase_if([](const Entry&) { return true; });
  }

  /// From the most to the least recently used. Reading them does not change that order.
  const Entries& entries() const { return entries_; }
  std::size_t size() const { return entries_.size(); }

 private:
  Entries extract(typename Entries::iterator entry) {
    Entries removed;
    index_.erase(entry->key);
    cost_ -= entry->cost;
    removed.splice(removed.end(), entries_, entry);
    return removed;
  }

  std::size_t capacity_;
  std::size_t cost_ = 0;
  Entries entries_;
  /// Its keys refer to those in `entries_`.
  std::unordered_map<std::reference_wrapper<const Key>, typename Entries::iterator, Hash,
                     std::equal_to<Key>>
      index_;
};

}  // namespace troupe

#include "devices/core/shared_constants.hpp"

#include <mutex>
#include <unordered_map>

#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

class SharedConstants {
 public:
  static SharedConstants& instance() {
    static SharedConstants constants;
    return constants;
  }

  Tensor find_or_make(const Fingerprint& key, const Tensor& source, FunctionRef<Tensor()> make) {
    std::unique_lock lock(mutex_);
    if (const auto entry = entries_[key].lock()) return view_of(entry);
    lock.unlock();
    const auto entry = std::make_shared<const Entry>(Entry{source, make()});
    lock.lock();
    if (entries_.size() > sweep_at_) {
      std::erase_if(entries_, [](const auto& each) { return each.second.expired(); });
      sweep_at_ = (2 * entries_.size()) + min_sweep;
    }
    entries_[key] = entry;
    return view_of(entry);
  }

 private:
  static constexpr std::size_t min_sweep = 256;

  struct Entry {
    /// The source's address is part of the key, so it must stay allocated and unchanged.
    Tensor source;
    Tensor result;
  };

  /// The result, as a tensor that owns the entry.
  static Tensor view_of(const std::shared_ptr<const Entry>& entry) {
    const std::shared_ptr<Buffer>& buffer = Buffer::shared(entry->result);
    return Buffer::view({entry, buffer.get()}, type_of(entry->result),
                        static_cast<const std::byte*>(entry->result.data()) - buffer->data());
  }

  std::mutex mutex_;
  std::unordered_map<Fingerprint, std::weak_ptr<const Entry>, Fingerprint::Hash> entries_;
  std::size_t sweep_at_ = min_sweep;
};

}  // namespace

Tensor derived_from(const Tensor& source, const Fingerprint& recipe, FunctionRef<Tensor()> make) {
  Fingerprinter key;
  key.add(source.data());
  key.add(source.dtype());
  key.add(source.byte_size());
  key.add_fingerprint(recipe);
  return SharedConstants::instance().find_or_make(key.finish(), source, make);
}

Tensor interned(const Tensor& tensor) {
  constexpr std::size_t min_bytes = 4096;
  if (holds_objects(tensor.dtype()) || tensor.byte_size() < min_bytes) return tensor;
  Fingerprinter key;
  key.add_values(tensor);
  // The hash is not cryptographic, so compare the bytes: one session must not be able to substitute
  // its values for another's.
  const Tensor found =
      SharedConstants::instance().find_or_make(key.finish(), {}, [&] { return tensor; });
  const bool is_same = found.data() == tensor.data() ||
                       (type_of(found) == type_of(tensor) &&
                        std::memcmp(found.data(), tensor.data(), tensor.byte_size()) == 0);
  return is_same ? found : tensor;
}

}  // namespace troupe

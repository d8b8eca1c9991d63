#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>
#include <utility>

#include "troupe/export.hpp"

namespace troupe {

/// Objects that kernels share for the length of a step, by name. Any thread may use it.
class TROUPE_API StepContainer {
 public:
  /// The object called `name`, which is value-initialised on first use. Throws InvalidArgument if
  /// it is not a `T`.
  template <class T>
  std::shared_ptr<T> get(const std::string& name) {
    return std::static_pointer_cast<T>(get(name, typeid(T), [] { return std::make_shared<T>(); }));
  }

  std::size_t size() const;
  void clear();

 private:
  using Objects = std::map<std::string, std::pair<std::type_index, std::shared_ptr<void>>>;

  std::shared_ptr<void> get(const std::string& name, std::type_index type,
                            const std::function<std::shared_ptr<void>()>& create);

  mutable std::mutex mutex_;
  Objects objects_;
};

}  // namespace troupe

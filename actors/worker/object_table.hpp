#pragma once

#include <map>
#include <variant>

#include "actors/calls/executor_handle.hpp"
#include "devices/plan/execute/loaded_module.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

struct StoredFunction {
  FunctionDefPtr function;
  MemoryBudget::Charge charge;
};

struct StoredModel {
  StoredModel(const Module& module, Placement its_placement, MemoryBudget::Charge its_charge)
      : placement(std::move(its_placement)),
        loaded(module, placement),
        charge(std::move(its_charge)) {}

  Placement placement;
  LoadedModule loaded;
  MemoryBudget::Charge charge;
  /// The signatures that have been called.
  std::map<std::string, FunctionDefPtr> signatures;
};

/// Most requests run inline, so the executor's actor starts only when one has to be queued.
struct StoredExecutor {
  StoredExecutor() = default;
  StoredExecutor(const StoredExecutor&) = delete;
  StoredExecutor& operator=(const StoredExecutor&) = delete;
  ~StoredExecutor() { handle->release(); }

  ExecutorHandlePtr handle = std::make_shared<ExecutorHandle>(ExecutorHandle::WhenFull::fail);
};

/// What a session keeps for its client, by the ids that the client has chosen.
class ObjectTable {
 public:
  static constexpr std::size_t max_objects = 1 << 20;

  using Id = std::pair<std::uint64_t, int>;
  using Object =
      std::variant<HandleDataPtr, std::shared_ptr<StoredFunction>, std::shared_ptr<StoredModel>,
                   std::shared_ptr<StoredExecutor>, std::shared_ptr<StepScope>>;

  void put(Id id, Object&& object) {
    if (objects_.size() >= max_objects) {
      fail(Code::resource_exhausted, "the session holds {} objects already", max_objects);
    }
    require(objects_.try_emplace(id, std::move(object)).second, "the id {}:{} is taken", id.first,
            id.second);
  }

  /// Stores a failed future in the place of the object that its request was to make.
  void put_failure(Id id, const Future<>& failed) {
    if (objects_.size() >= max_objects && !objects_.contains(id)) return;
    auto handle = std::make_shared<HandleData>();
    handle->producer = failed;
    objects_.insert_or_assign(id, std::move(handle));
  }

  /// Null unless the object is a `T`.
  template <class T>
  const std::shared_ptr<T>* find(Id id) const {
    const auto found = objects_.find(id);
    return found != objects_.end() ? std::get_if<std::shared_ptr<T>>(&found->second) : nullptr;
  }

  /// Throws InvalidArgument, calling the object a `noun`, unless it is a `T`.
  template <class T>
  const std::shared_ptr<T>& get(Id id, std::string_view noun) const {
    if (const auto* object = find<T>(id)) return *object;
    if (const HandleDataPtr* handle = find<HandleData>(id)) (*handle)->producer.throw_if_failed();
    fail(Code::invalid_argument, "there is no {} {}:{}", noun, id.first, id.second);
  }

  /// For an object that no request makes, and that exists from its first mention.
  template <class T, class... Args>
  const std::shared_ptr<T>& get_or_make(std::uint64_t id, std::string_view noun,
                                        const Args&... args) {
    if (!objects_.contains({id, 0})) put({id, 0}, std::make_shared<T>(args...));
    return get<T>({id, 0}, noun);
  }

  void erase(Id id) { objects_.erase(id); }

  template <class T>
  std::size_t count() const {
    return std::ranges::count_if(objects_, [](const auto& entry) {
      return std::holds_alternative<std::shared_ptr<T>>(entry.second);
    });
  }

 private:
  std::map<Id, Object> objects_;
};

}  // namespace troupe

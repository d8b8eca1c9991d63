#pragma once

#include <map>
#include <variant>

#include "devices/plan/execute/loaded_module.hpp"
#include "messages/fail.hpp"
#include "runtime/eager/slot.hpp"
#include "runtime/function_table.hpp"

namespace troupe {

struct StoredFunction {
  DefinitionPtr definition;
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
  /// Set for a training job's replica. A node that drains waits until the job has dropped it.
  std::shared_ptr<void> admitted;
};

/// Orders that run one after the other. Most are brief, so it gets an executor only when one is
/// not.
struct Lane {
  Lane() = default;
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    if (queue) queue->release();
  }

  JobQueuePtr queue;
};

/// What a session keeps for its client, by the ids that the client has given. It is for one thread
/// at a time.
class Store {
 public:
  static constexpr std::size_t max_objects = 1 << 20;
  using Id = std::pair<std::uint64_t, int>;
  using Object =
      std::variant<SlotPtr, std::shared_ptr<StoredFunction>, std::shared_ptr<StoredModel>,
                   std::shared_ptr<Lane>, std::shared_ptr<StepContainer>>;

  void put(Id id, Object object) {
    if (objects_.size() >= max_objects) {
      fail(Code::resource_exhausted, "the session holds {} objects already", max_objects);
    }
    require(!objects_.contains(id), "the id {}:{} is taken", id.first, id.second);
    objects_[id] = std::move(object);
  }

  /// Leaves the failure for whoever asks for what its order was to make.
  void put_failure(Id id, const Status& failure) {
    if (objects_.size() >= max_objects) return;
    auto slot = std::make_shared<Slot>();
    publish_failure({&slot, 1}, failure);
    objects_.insert_or_assign(id, std::move(slot));
  }

  /// Null unless it is a `T`.
  template <class T>
  const std::shared_ptr<T>* find(Id id) const {
    const auto found = objects_.find(id);
    return found != objects_.end() ? std::get_if<std::shared_ptr<T>>(&found->second) : nullptr;
  }

  /// Throws InvalidArgument, calling it `noun`, unless it is a `T`.
  template <class T>
  const std::shared_ptr<T>& get(Id id, std::string_view noun) const {
    if (const auto* object = find<T>(id)) return *object;
    const SlotPtr* slot = find<Slot>(id);
    if (slot != nullptr && (*slot)->ready()) (*slot)->require_value();
    fail(Code::invalid_argument, "there is no {} {}:{}", noun, id.first, id.second);
  }

  /// For what no order makes: it exists from its first mention.
  template <class T>
  const std::shared_ptr<T>& get_or_make(std::uint64_t id, std::string_view noun) {
    if (!objects_.contains({id, 0})) put({id, 0}, std::make_shared<T>());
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

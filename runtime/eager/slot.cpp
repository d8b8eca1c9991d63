#include "runtime/eager/slot.hpp"

#include "messages/fail.hpp"

namespace troupe {

SlotPtr Slot::of_variable(CellPtr cell, Device* device) {
  auto slot = std::make_shared<Slot>();
  slot->kind = Kind::variable;
  slot->cell = std::move(cell);
  slot->device = device;
  return slot;
}

void Slot::wait(const Settings& settings) const {
  if (ready()) return;
  queue->wait([this] { return ready(); }, deadline_after(settings.timeout), settings.stop,
              "the tensor's op");
}

void Slot::require_value() const {
  if (kind == Kind::failure) throw Error(*failure);
  if (kind == Kind::symbol) {
    fail(Code::failed_precondition,
         "a traced tensor has no value, dtype or shape, and no use outside its trace");
  }
}

}  // namespace troupe

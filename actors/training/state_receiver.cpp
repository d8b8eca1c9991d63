#include "actors/training/state_receiver.hpp"

#include <cstring>

#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"

namespace troupe {
namespace {

/// Twice what a StateSender has in flight.
constexpr std::size_t max_items = 4096;

}  // namespace

std::optional<job::StepDone> StateReceiver::receive(Packet packet) {
  job::Message message = job::from_packet(std::move(packet));
  if (auto* result = std::get_if<job::StepDone>(&message)) return std::move(*result);
  if (auto* piece = std::get_if<job::Piece>(&message)) {
    add_piece(std::move(*piece));
    return {};
  }
  if (!unfilled_.empty() || items_.size() == max_items) job::refuse_unexpected();
  std::visit(Overloaded{
                 [&](job::SnapshotEnd& end) {
                   items_.emplace_back(Snapshot{end.version, std::exchange(variables_, {})});
                 },
                 [&](job::Replay& step) { items_.emplace_back(std::move(step)); },
                 [&](job::End& end) { items_.emplace_back(end); },
                 [](auto&) { job::refuse_unexpected(); },
             },
             message);
  return {};
}

void StateReceiver::add_piece(job::Piece piece) {
  if (piece.tensors.size() != 1) job::refuse_unexpected();
  auto& [name, elements] = *piece.tensors.begin();
  const Shape shape(piece.dims);
  acknowledge();
  if (unfilled_.empty() && elements.shape() == shape) {
    variables_[name] = std::move(elements);
    return;
  }
  if (holds_objects(elements.dtype())) job::refuse_unexpected();
  if (unfilled_.empty()) {
    const MemoryBudget::Scope charged(budget_);
    void* memory = nullptr;
    const Tensor& whole = variables_[name] =
        Tensor::build(elements.dtype(), shape, [&](void* data) { memory = data; });
    unfilled_ = {static_cast<std::byte*>(memory), whole.byte_size()};
  }
  if (elements.byte_size() == 0 || elements.byte_size() > unfilled_.size()) {
    job::refuse_unexpected();
  }
  std::memcpy(unfilled_.data(), elements.data(), elements.byte_size());
  unfilled_ = unfilled_.subspan(elements.byte_size());
}

std::optional<StateReceiver::Item> StateReceiver::take() {
  if (items_.empty()) return {};
  Item item = std::move(items_.front());
  items_.pop_front();
  return item;
}

}  // namespace troupe

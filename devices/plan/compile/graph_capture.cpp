#include "devices/plan/compile/graph_capture.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "devices/ops/schema/registry.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

using Instruction = Plan::Instruction;
using Storage = Plan::Storage;

// A replay is three launches: the copies in, the recording and the copies out.
constexpr std::ptrdiff_t min_kernels = 6;
// A card copies about this much in the time that one launch takes.
constexpr std::size_t max_copied_bytes_per_kernel = std::size_t{2} << 20;
constexpr std::int64_t max_backoff = 1 << 16;

// A kernel with side effects, such as a random one, is launched with other arguments each time.
bool can_be_recorded(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::kernel && !has_side_effects(instruction.node);
}

}  // namespace

std::shared_ptr<Replays> Replays::of(const Plan& plan) {
  if (plan.device->is_host() || std::ssize(plan.instructions) < min_kernels) return nullptr;
  DeviceStream* queue = plan.device->stream();
  if (queue == nullptr || !queue->can_capture()) return nullptr;
  auto replays = std::make_shared<Replays>(plan);
  if (replays->stretches_.empty()) return nullptr;
  queue->add_evictable(replays);
  return replays;
}

Replays::Replays(const Plan& plan) : bytes_(Buffer::aligned_size(plan.arena_bytes)) {
  const std::size_t count = plan.instructions.size();
  for (std::size_t first = 0, end = 0; end <= count; ++end) {
    if (end < count && can_be_recorded(plan.instructions[end])) continue;
    consider(plan, first, end);
    first = end + 1;
  }
}

void Replays::consider(const Plan& plan, std::size_t first, std::size_t end) {
  const auto instructions = std::span(plan.instructions).subspan(first, end - first);
  Stretch stretch{end};
  std::set<int> met;
  std::size_t bytes = 0;
  const auto meet = [&](int index, std::vector<int>& copied) {
    const Storage& storage = plan.storages[index];
    // What an earlier stretch has copied in, or written, is still in its place.
    if (storage.kind != Storage::Kind::tensor || places_.contains(index)) return;
    if (!met.insert(index).second) return;
    copied.push_back(index);
    bytes += plan.type_of(index).byte_size();
  };
  std::ptrdiff_t kernels = 0;
  for (const Instruction& instruction : instructions) {
    for (const Plan::Slot& input : instruction.inputs) meet(input.storage, stretch.taken);
    for (const int output : instruction.outputs) meet(output, stretch.given);
    if (plan.launch_of(instruction).kernel) ++kernels;
  }
  if (kernels < min_kernels || bytes > kernels * max_copied_bytes_per_kernel) return;
  for (const int index : met) {
    places_[index] = bytes_;
    bytes_ += Buffer::aligned_size(plan.type_of(index).byte_size());
  }
  stretches_[first] = std::move(stretch);
}

std::shared_ptr<Workspace> Replays::lease(Device& device) {
  std::shared_ptr<Workspace> workspace = take_or_make(device);
  if (!workspace) return nullptr;
  return {workspace.get(), [self = shared_from_this(), workspace](Workspace*) mutable {
            const std::scoped_lock lock(self->mutex_);
            self->idle_.push_back(std::move(workspace));
          }};
}

std::shared_ptr<Workspace> Replays::take_or_make(Device& device) {
  std::unique_lock lock(mutex_);
  if (!idle_.empty()) {
    std::shared_ptr<Workspace> workspace = std::move(idle_.back());
    idle_.pop_back();
    return workspace;
  }
  if (plain_runs_ > 0) {
    --plain_runs_;
    return nullptr;
  }
  // The run needs room for its tensors too.
  if (workspaces_ == max_workspaces || bytes_ > device.stream()->spare_bytes() / 2) return nullptr;
  ++workspaces_;
  // Allocating may call `release`.
  lock.unlock();
  std::shared_ptr<Buffer> memory;
  if (attempt([&] { memory = device.allocate(bytes_); }).ok()) {
    return std::make_shared<Workspace>(*this, std::move(memory));
  }
  lock.lock();
  --workspaces_;
  return nullptr;
}

// CapturedGraph costs more than a plain run, so under lasting pressure it is tried ever more
// seldom.
void Replays::release() {
  std::vector<std::shared_ptr<Workspace>> freed;
  const std::scoped_lock lock(mutex_);
  freed.swap(idle_);
  workspaces_ -= static_cast<int>(freed.size());
  if (!freed.empty()) plain_runs_ = std::exchange(backoff_, std::min(2 * backoff_, max_backoff));
}

bool Workspace::replay(const Plan& plan, std::size_t& next, std::span<Tensor> tensors) {
  const auto found = replays_->stretches_.find(next);
  if (found == replays_->stretches_.end()) return false;
  const Stretch& stretch = found->second;
  const auto kernels = std::span(plan.instructions).subspan(next, stretch.end - next);
  DeviceStream& queue = *plan.device->stream();
  if (!recordings_.contains(next))
    recordings_[next] = queue.capture([&] { launch(plan, kernels); });

  std::vector<ByteCopy> copies;
  for (const int index : stretch.taken) {
    copies.push_back({tensors[index].data(), place_of(index), plan.type_of(index).byte_size()});
  }
  queue.copy(copies);
  if (const auto& recording = recordings_[next]) {
    recording->replay();
    ++replays_->count_;
  } else {
    launch(plan, kernels);
  }
  copies.clear();
  for (const int index : stretch.given) {
    const TensorType& type = plan.type_of(index);
    std::shared_ptr<Buffer> buffer = plan.device->allocate(type.byte_size());
    copies.push_back({place_of(index), buffer->data(), type.byte_size()});
    tensors[index] = Buffer::view(std::move(buffer), type);
  }
  queue.copy(copies);

  for (const Instruction& instruction : kernels) {
    for (const int index : instruction.released) tensors[index] = {};
  }
  next = stretch.end;
  return true;
}

void Workspace::launch(const Plan& plan, std::span<const Instruction> kernels) const {
  const auto writable = [&](int index) {
    const Storage& storage = plan.storages[index];
    return storage.kind == Storage::Kind::arena ? memory_->data() + plan.offsets[index]
                                                : place_of(index);
  };
  for (const Instruction& instruction : kernels) {
    const Plan::Launch& prepared = plan.launch_of(instruction);
    if (!prepared.kernel) continue;
    std::vector<const void*> sources;
    for (const Plan::Slot& input : instruction.inputs) {
      const Storage& storage = plan.storages[input.storage];
      sources.push_back(storage.kind == Storage::Kind::constant
                            ? plan.on_device(input.storage).data()
                            : writable(input.storage));
    }
    std::vector<void*> targets;
    for (const int output : instruction.outputs) targets.push_back(writable(output));
    try {
      prepared.kernel->run({sources, targets, memory_->data() + prepared.scratch_offset});
    } catch (...) {
      rethrow_at(describe(instruction.node));
    }
  }
}

}  // namespace troupe

#include "devices/plan/compile/graph_capture.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Instruction = Plan::Instruction;
using Storage = Plan::Storage;

// A segment takes three launches: the copies in, the graph, and the copies out.
constexpr std::ptrdiff_t min_kernels = 6;
// A GPU copies about this much in the time that one launch takes.
constexpr std::size_t max_copied_bytes_per_kernel = std::size_t{2} << 20;
constexpr std::int64_t max_backoff = 1 << 16;

// A kernel with side effects, such as a random one, is launched with other arguments each time.
bool can_be_captured(const Instruction& instruction) {
  return instruction.kind == Instruction::Kind::kernel && !has_side_effects(instruction.node);
}

}  // namespace

std::shared_ptr<GraphCaptureCache> GraphCaptureCache::of(const Plan& plan) {
  if (plan.device->is_host() || std::ssize(plan.instructions) < min_kernels) return nullptr;
  DeviceStream* stream = plan.device->stream();
  if (stream == nullptr || !stream->can_capture()) return nullptr;
  auto cache = std::make_shared<GraphCaptureCache>(plan);
  if (cache->segments_.empty()) return nullptr;
  stream->add_evictable(cache);
  return cache;
}

GraphCaptureCache::GraphCaptureCache(const Plan& plan)
    : bytes_(Buffer::aligned_size(plan.arena_bytes)) {
  const std::size_t count = plan.instructions.size();
  for (std::size_t first = 0, end = 0; end <= count; ++end) {
    if (end < count && can_be_captured(plan.instructions[end])) continue;
    try_add_segment(plan, first, end);
    first = end + 1;
  }
}

void GraphCaptureCache::try_add_segment(const Plan& plan, std::size_t first, std::size_t end) {
  const auto instructions = std::span(plan.instructions).subspan(first, end - first);
  CaptureSegment segment{end};
  std::set<int> seen;
  std::size_t bytes = 0;
  const auto note_copy = [&](int index, std::vector<int>& copied) {
    const Storage& storage = plan.storages[index];
    // What an earlier segment has copied in or written is still in the workspace.
    if (storage.kind != Storage::Kind::tensor || offsets_.contains(index)) return;
    if (!seen.insert(index).second) return;
    copied.push_back(index);
    bytes += plan.type_of(index).byte_size();
  };
  std::ptrdiff_t kernels = 0;
  for (const Instruction& instruction : instructions) {
    for (const Plan::StorageRef& input : instruction.inputs)
      note_copy(input.storage, segment.inputs);
    for (const int output : instruction.outputs) note_copy(output, segment.outputs);
    if (plan.launch_of(instruction).kernel) ++kernels;
  }
  if (kernels < min_kernels || bytes > kernels * max_copied_bytes_per_kernel) return;
  for (const int index : seen) {
    offsets_[index] = bytes_;
    bytes_ += Buffer::aligned_size(plan.type_of(index).byte_size());
  }
  segments_[first] = std::move(segment);
}

std::shared_ptr<CaptureWorkspace> GraphCaptureCache::acquire(Device& device) {
  std::shared_ptr<CaptureWorkspace> workspace = take_or_allocate(device);
  if (!workspace) return nullptr;
  return {workspace.get(), [self = shared_from_this(), workspace](CaptureWorkspace*) mutable {
            const std::scoped_lock lock(self->mutex_);
            self->idle_.push_back(std::move(workspace));
          }};
}

std::shared_ptr<CaptureWorkspace> GraphCaptureCache::take_or_allocate(Device& device) {
  std::unique_lock lock(mutex_);
  if (!idle_.empty()) {
    std::shared_ptr<CaptureWorkspace> workspace = std::move(idle_.back());
    idle_.pop_back();
    return workspace;
  }
  if (uncaptured_runs_ > 0) {
    --uncaptured_runs_;
    return nullptr;
  }
  // The execution needs room for its own tensors too.
  if (workspaces_ == max_workspaces || bytes_ > device.stream()->spare_bytes() / 2) return nullptr;
  ++workspaces_;
  // Allocating may call `release`.
  lock.unlock();
  std::shared_ptr<Buffer> memory;
  if (catch_status([&] { memory = device.allocate(bytes_); }).ok()) {
    return std::make_shared<CaptureWorkspace>(*this, std::move(memory));
  }
  lock.lock();
  --workspaces_;
  return nullptr;
}

// Capturing costs more than a plain execution, so under lasting memory pressure it backs off.
void GraphCaptureCache::release() {
  std::vector<std::shared_ptr<CaptureWorkspace>> freed;
  const std::scoped_lock lock(mutex_);
  freed.swap(idle_);
  workspaces_ -= static_cast<int>(freed.size());
  if (!freed.empty())
    uncaptured_runs_ = std::exchange(backoff_, std::min(2 * backoff_, max_backoff));
}

bool CaptureWorkspace::launch_segment(const Plan& plan, std::size_t& next,
                                      std::span<Tensor> tensors) {
  const auto found = cache_->segments_.find(next);
  if (found == cache_->segments_.end()) return false;
  const CaptureSegment& segment = found->second;
  const auto kernels = std::span(plan.instructions).subspan(next, segment.end - next);
  DeviceStream& stream = *plan.device->stream();
  if (!graphs_.contains(next))
    graphs_[next] = stream.capture([&] { launch_kernels(plan, kernels); });

  std::vector<ByteCopy> copies;
  for (const int index : segment.inputs) {
    copies.push_back({tensors[index].data(), address_of(index), plan.type_of(index).byte_size()});
  }
  stream.copy(copies);
  if (const auto& graph = graphs_[next]) {
    graph->launch();
    ++cache_->launch_count_;
  } else {
    launch_kernels(plan, kernels);
  }
  copies.clear();
  for (const int index : segment.outputs) {
    const TensorType& type = plan.type_of(index);
    std::shared_ptr<Buffer> buffer = plan.device->allocate(type.byte_size());
    copies.push_back({address_of(index), buffer->data(), type.byte_size()});
    tensors[index] = Buffer::view(std::move(buffer), type);
  }
  stream.copy(copies);

  for (const Instruction& instruction : kernels) {
    for (const int index : instruction.released) tensors[index] = {};
  }
  next = segment.end;
  return true;
}

void CaptureWorkspace::launch_kernels(const Plan& plan,
                                      std::span<const Instruction> kernels) const {
  const auto writable = [&](int index) {
    const Storage& storage = plan.storages[index];
    return storage.kind == Storage::Kind::arena ? memory_->data() + plan.offsets[index]
                                                : address_of(index);
  };
  for (const Instruction& instruction : kernels) {
    const Plan::Launch& prepared = plan.launch_of(instruction);
    if (!prepared.kernel) continue;
    std::vector<const void*> sources;
    for (const Plan::StorageRef& input : instruction.inputs) {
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
      rethrow_with_context(describe(instruction.node));
    }
  }
}

}  // namespace troupe

#include "tests/devices/cuda/emulator/machine.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <string>

#include "tests/devices/cuda/emulator/stream.hpp"

namespace troupe::emulator {
namespace {

constexpr std::size_t address_space = std::size_t{1} << 38;
constexpr std::size_t capacity = std::size_t{8} << 30;
constexpr std::size_t alignment = 256;

}  // namespace

void Queue::push(Work more) {
  if (capture) return capture->work.push_back(std::move(more));
  work.push_back(std::move(more));
}

Memory::Memory()
    : start_(static_cast<char*>(mmap(nullptr, address_space, PROT_NONE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {}

void* Memory::allocate(std::size_t bytes, int gpu) {
  if (bytes > capacity - live_ || bytes + alignment > address_space - used_) return nullptr;
  char* block = start_ + used_;
  used_ += (bytes / alignment + 1) * alignment;
  live_ += bytes;
  blocks_[block] = {bytes, gpu};
  return block;
}

std::optional<Memory::Block> Memory::release(void* start) {
  const auto entry = blocks_.extract(static_cast<char*>(start));
  if (!entry) return {};
  live_ -= entry.mapped().bytes;
  return entry.mapped();
}

std::optional<Memory::Block> Memory::find(const void* address, std::size_t bytes) const {
  const auto* first = static_cast<const char*>(address);
  const auto after = blocks_.upper_bound(first);
  if (after == blocks_.begin()) return {};
  const auto& [start, block] = *std::prev(after);
  return first + bytes <= start + block.bytes ? std::optional(block) : std::nullopt;
}

void Memory::set_open(bool is_open) const {
  mprotect(start_, address_space, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

Machine& Machine::get() {
  // It outlives every static object that holds a GPU's memory.
  static Machine& machine = *new Machine;
  return machine;
}

int Machine::gpus() {
  const char* setting = secure_getenv("TROUPE_EMULATED_GPUS");
  return setting == nullptr ? 1 : std::stoi(setting);
}

int& Machine::current_gpu() {
  thread_local int gpu = 0;
  return gpu;
}

const std::shared_ptr<Queue>& Machine::queue(cudaStream_t stream) {
  if (stream != nullptr && stream != cudaStreamLegacy) return streams.at(stream);
  std::shared_ptr<Queue>& queue = default_streams[current_gpu()];
  if (!queue) queue = std::make_shared<Queue>(Queue{.gpu = current_gpu()});
  return queue;
}

bool Machine::advance(const Position& position) {
  if (!position.queue || position.queue->done >= position.count) return true;
  Queue& queue = *position.queue;
  if (advancing++ == 0) memory.set_open(true);
  while (failure == cudaSuccess && queue.done < position.count && queue.work.front()()) {
    queue.work.pop_front();
    ++queue.done;
  }
  if (--advancing == 0) memory.set_open(false);
  return queue.done >= position.count;
}

bool Machine::breaks_capture() {
  for (const auto& [stream, queue] : streams) {
    std::optional<Capture>& capture = queue->capture;
    if (capture && !capture->is_relaxed && capture->thread == std::this_thread::get_id()) {
      return capture->is_invalid = true;
    }
  }
  return false;
}

void enqueue_until(cudaStream_t stream, std::function<bool()> attempt) {
  call([&](Machine& machine) {
    machine.queue(stream)->push(std::move(attempt));
    return cudaSuccess;
  });
}

void enqueue(cudaStream_t stream, std::function<void()> work) {
  enqueue_until(stream, [work = std::move(work)] {
    work();
    return true;
  });
}

void fail_with(cudaStream_t stream, cudaError_t error) {
  enqueue(stream, [error] { Machine::get().failure = error; });
}

void forget_failure() {
  const std::scoped_lock lock(Machine::get().mutex);
  Machine::get().failure = cudaSuccess;
}

}  // namespace troupe::emulator

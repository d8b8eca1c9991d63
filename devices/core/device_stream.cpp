#include "devices/core/device_stream.hpp"

#include <thread>
#include <typeinfo>

#include "messages/call.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds spin{5};
constexpr std::chrono::microseconds nap{50};

}  // namespace

Tensor StreamBuffer::to_host(const Tensor& tensor) const {
  return troupe::to_host(tensor, Clock::now() + longest_device_wait, {});
}

// Every run asks this of its arguments, and a dynamic_cast that fails is slow.
DeviceStream* stream_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::invalid) return nullptr;
  const Buffer& buffer = Buffer::of(tensor);
  if (typeid(buffer) != typeid(StreamBuffer)) return nullptr;
  return &static_cast<const StreamBuffer&>(buffer).stream();
}

bool is_resident(const Tensor& tensor, const DeviceStream& queue) {
  return stream_of(tensor) == &queue &&
         reinterpret_cast<std::uintptr_t>(tensor.data()) % Buffer::alignment == 0;
}

bool poll_until(Deadline deadline, FunctionRef<bool()> is_over) {
  const Deadline start = Clock::now();
  while (!is_over()) {
    const Deadline now = Clock::now();
    if (now >= deadline) return false;
    if (now < start + spin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(nap);
    }
  }
  return true;
}

void drain(DeviceStream& queue, Deadline deadline, const std::stop_token& stop) {
  const std::unique_ptr<DeviceEvent> event = queue.record_event();
  const auto is_over = [&] {
    if (stop.stop_requested()) throw Error(stopped_status());
    return event->is_complete();
  };
  if (!poll_until(deadline, is_over)) {
    fail(Code::deadline_exceeded, "the GPU did not finish its kernels in time");
  }
}

Tensor to_host(const Tensor& tensor, Deadline deadline, const std::stop_token& stop) {
  DeviceStream* queue = stream_of(tensor);
  if (queue == nullptr) return tensor;
  drain(*queue, deadline, stop);
  return queue->fetch(tensor);
}

}  // namespace troupe

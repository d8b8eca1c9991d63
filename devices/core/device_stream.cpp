#include "devices/core/device_stream.hpp"

#include <thread>
#include <typeinfo>

#include "messages/support/fail.hpp"
#include "messages/support/runner.hpp"

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds spin_time{5};
constexpr std::chrono::microseconds sleep_interval{50};

}  // namespace

Tensor StreamBuffer::to_host(const Tensor& tensor) const {
  return troupe::to_host(tensor, Clock::now() + max_device_wait, {});
}

// Every execution calls this for each argument, and a failing dynamic_cast is slow.
DeviceStream* stream_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::invalid) return nullptr;
  const Buffer& buffer = Buffer::of(tensor);
  if (typeid(buffer) != typeid(StreamBuffer)) return nullptr;
  return &static_cast<const StreamBuffer&>(buffer).stream();
}

bool is_resident(const Tensor& tensor, const DeviceStream& stream) {
  return stream_of(tensor) == &stream &&
         reinterpret_cast<std::uintptr_t>(tensor.data()) % Buffer::alignment == 0;
}

bool poll_until(TimePoint deadline, FunctionRef<bool()> is_done) {
  const TimePoint start = Clock::now();
  while (!is_done()) {
    const TimePoint now = Clock::now();
    if (now >= deadline) return false;
    if (now < start + spin_time) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(sleep_interval);
    }
  }
  return true;
}

void drain(DeviceStream& stream, TimePoint deadline, const std::stop_token& stop) {
  const std::unique_ptr<DeviceEvent> event = stream.record_event();
  const auto is_done = [&] {
    if (stop.stop_requested()) throw Error(stopped_status());
    return event->is_complete();
  };
  if (!poll_until(deadline, is_done)) {
    fail(Code::deadline_exceeded, "the GPU did not finish its kernels in time");
  }
}

Tensor to_host(const Tensor& tensor, TimePoint deadline, const std::stop_token& stop) {
  DeviceStream* stream = stream_of(tensor);
  if (stream == nullptr) return tensor;
  drain(*stream, deadline, stop);
  return stream->fetch(tensor);
}

}  // namespace troupe

#include "devices/cuda/runtime/copy_stream.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "devices/core/device_stream.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {

CopyStream::CopyStream() {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, buffer_count * buffer_bytes), "pin host memory");
  memory_ = {memory, cudaFreeHost};
}

void CopyStream::abandon() {
  std::ignore = memory_.release();
}

std::byte* CopyStream::await_buffer(std::size_t chunk) const {
  const Event& copied = copied_.at(chunk % buffer_count);
  if (!poll_until(std::chrono::steady_clock::now() + max_device_wait,
                  [&] { return copied.is_complete(); })) {
    fail(Code::deadline_exceeded, "the GPU did not finish a copy in time");
  }
  return static_cast<std::byte*>(memory_.get()) + (chunk % buffer_count * buffer_bytes);
}

void CopyStream::copy(std::size_t chunk, void* to, const void* from, std::size_t bytes,
                      cudaMemcpyKind kind) {
  check(cudaMemcpyAsync(to, from, bytes, kind, stream()), "start a copy");
  copied_.at(chunk % buffer_count).record(stream());
}

void CopyStream::upload(std::byte* to, const std::byte* from, std::size_t bytes,
                        cudaStream_t reader) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t done = 0; done < bytes; done += buffer_bytes) {
    const std::size_t chunk = chunks_uploaded_++;
    const std::size_t length = std::min(buffer_bytes, bytes - done);
    std::byte* buffer = await_buffer(chunk);
    std::memcpy(buffer, from + done, length);
    copy(chunk, to + done, buffer, length, cudaMemcpyHostToDevice);
    if (done + length == bytes) copied_.at(chunk % buffer_count).make_stream_wait(reader);
  }
}

void CopyStream::download(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t chunks = (bytes + buffer_bytes - 1) / buffer_bytes;
  const auto length = [&](std::size_t chunk) {
    return std::min(buffer_bytes, bytes - (chunk * buffer_bytes));
  };
  const std::scoped_lock lock(mutex_);
  // The GPU fills the staging buffers ahead of the one that the host is emptying.
  for (std::size_t emptied = 0, started = 0; emptied < chunks; ++emptied) {
    for (; started < std::min(chunks, emptied + buffer_count); ++started) {
      copy(started, await_buffer(started), from + (started * buffer_bytes), length(started),
           cudaMemcpyDeviceToHost);
    }
    std::memcpy(to + (emptied * buffer_bytes), await_buffer(emptied), length(emptied));
  }
}

}  // namespace troupe::cuda

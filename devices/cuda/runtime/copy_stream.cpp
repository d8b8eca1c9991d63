#include "devices/cuda/runtime/copy_stream.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "devices/core/device_stream.hpp"
#include "messages/fail.hpp"

namespace troupe::cuda {

CopyLane::CopyLane() {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, stages * stage_bytes), "pin host memory");
  memory_ = {memory, cudaFreeHost};
}

void CopyLane::abandon() {
  std::ignore = memory_.release();
}

std::byte* CopyLane::await_stage(std::size_t piece) const {
  const Event& copied = copied_.at(piece % stages);
  if (!poll_until(std::chrono::steady_clock::now() + max_device_wait,
                  [&] { return copied.has_happened(); })) {
    fail(Code::deadline_exceeded, "the GPU did not finish a copy in time");
  }
  return static_cast<std::byte*>(memory_.get()) + (piece % stages * stage_bytes);
}

void CopyLane::copy(std::size_t piece, void* to, const void* from, std::size_t bytes,
                    cudaMemcpyKind kind) {
  check(cudaMemcpyAsync(to, from, bytes, kind, stream()), "start a copy");
  copied_.at(piece % stages).record(stream());
}

void CopyLane::upload(std::byte* to, const std::byte* from, std::size_t bytes,
                      cudaStream_t reader) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t done = 0; done < bytes; done += stage_bytes) {
    const std::size_t piece = pieces_uploaded_++;
    const std::size_t length = std::min(stage_bytes, bytes - done);
    std::byte* stage = await_stage(piece);
    std::memcpy(stage, from + done, length);
    copy(piece, to + done, stage, length, cudaMemcpyHostToDevice);
    if (done + length == bytes) copied_.at(piece % stages).hold_back(reader);
  }
}

void CopyLane::download(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t pieces = (bytes + stage_bytes - 1) / stage_bytes;
  const auto length = [&](std::size_t piece) {
    return std::min(stage_bytes, bytes - (piece * stage_bytes));
  };
  const std::scoped_lock lock(mutex_);
  // The card fills the stages ahead of the one that the host empties.
  for (std::size_t emptied = 0, started = 0; emptied < pieces; ++emptied) {
    for (; started < std::min(pieces, emptied + stages); ++started) {
      copy(started, await_stage(started), from + (started * stage_bytes), length(started),
           cudaMemcpyDeviceToHost);
    }
    std::memcpy(to + (emptied * stage_bytes), await_stage(emptied), length(emptied));
  }
}

}  // namespace troupe::cuda

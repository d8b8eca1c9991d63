#include "devices/cuda/stream.hpp"

#include <cstring>
#include <limits>

#include "messages/fail.hpp"

namespace troupe::cuda {

void check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  // The runtime also keeps the error for the next launch to find, which would blame the wrong call.
  cudaGetLastError();
  fail(result == cudaErrorMemoryAllocation ? Code::resource_exhausted : Code::internal,
       "CUDA could not {}: {}", action, cudaGetErrorString(result));
}

CurrentCard::CurrentCard(int card) {
  check(cudaGetDevice(&previous_), "find the current device");
  check(cudaSetDevice(card), "select the device");
}

CurrentCard::~CurrentCard() {
  cudaSetDevice(previous_);
}

class Stream::CardBuffer final : public Buffer {
 public:
  CardBuffer(void* memory, StreamPtr stream)
      : Buffer(static_cast<std::byte*>(memory)), stream_(std::move(stream)) {}
  CardBuffer(const CardBuffer&) = delete;
  CardBuffer& operator=(const CardBuffer&) = delete;
  ~CardBuffer() override { cudaFreeAsync(data(), stream_->handle()); }

  const Stream* stream() const { return stream_.get(); }
  Tensor to_host(const Tensor& tensor) const override { return stream_->download(tensor); }

 private:
  StreamPtr stream_;
};

Stream::Stream(int card) : card_(card) {
  const CurrentCard current(card);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  stream_ = {stream, cudaStreamDestroy};

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = card;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
  pool_ = {pool, cudaMemPoolDestroy};
  // By default the pool gives its memory back at every synchronisation, which is every call.
  std::uint64_t kept = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept), "set up its pool");

  for (Stage& stage : stages_) {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, stage_bytes), "pin host memory");
    stage.memory = {memory, cudaFreeHost};
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    stage.released = {event, cudaEventDestroy};
  }
}

std::shared_ptr<Buffer> Stream::allocate(std::size_t bytes) {
  const CurrentCard current(card_);
  void* memory = nullptr;
  check(cudaMallocFromPoolAsync(&memory, std::max<std::size_t>(bytes, 1), pool_.get(), handle()),
        "allocate memory");
  return std::make_shared<CardBuffer>(memory, shared_from_this());
}

bool Stream::holds(const Tensor& tensor) const {
  const auto* buffer = dynamic_cast<const CardBuffer*>(&Buffer::of(tensor));
  return buffer != nullptr && buffer->stream() == this;
}

Stream::Stage& Stream::next_stage() {
  Stage& stage = stages_.at(stages_used_++ % stages_.size());
  check(cudaEventSynchronize(stage.released.get()), "finish a copy");
  return stage;
}

void Stream::copy_through(Stage& stage, void* to, const void* from, std::size_t bytes,
                          cudaMemcpyKind kind) const {
  check(cudaMemcpyAsync(to, from, bytes, kind, handle()), "start a copy");
  check(cudaEventRecord(stage.released.get(), handle()), "record an event");
}

Tensor Stream::upload(const Tensor& on_host) {
  if (on_host.dtype() == DType::string) fail(Code::unimplemented, "a GPU cannot hold strings");
  const std::size_t total = on_host.byte_size();
  std::shared_ptr<Buffer> buffer = allocate(total);
  const CurrentCard current(card_);
  const std::scoped_lock lock(staging_);
  for (std::size_t done = 0; done < total; done += stage_bytes) {
    const std::size_t bytes = std::min(stage_bytes, total - done);
    Stage& stage = next_stage();
    std::memcpy(stage.memory.get(), static_cast<const std::byte*>(on_host.data()) + done, bytes);
    copy_through(stage, buffer->data() + done, stage.memory.get(), bytes, cudaMemcpyHostToDevice);
  }
  return Buffer::view(std::move(buffer), type_of(on_host));
}

Tensor Stream::download(const Tensor& on_card) {
  const std::size_t total = on_card.byte_size();
  const CurrentCard current(card_);
  const std::scoped_lock lock(staging_);
  return Tensor::build(on_card.dtype(), on_card.shape(), [&](void* memory) {
    for (std::size_t done = 0; done < total; done += stage_bytes) {
      const std::size_t bytes = std::min(stage_bytes, total - done);
      Stage& stage = next_stage();
      copy_through(stage, stage.memory.get(), static_cast<const std::byte*>(on_card.data()) + done,
                   bytes, cudaMemcpyDeviceToHost);
      check(cudaEventSynchronize(stage.released.get()), "finish a copy");
      std::memcpy(static_cast<std::byte*>(memory) + done, stage.memory.get(), bytes);
    }
  });
}

void Stream::synchronize() const {
  check(cudaStreamSynchronize(handle()), "finish its kernels");
}

}  // namespace troupe::cuda

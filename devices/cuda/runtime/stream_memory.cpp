// How tensors get into a stream's memory, and out of it.

#include "devices/cuda/runtime/copy_stream.hpp"
#include "devices/cuda/runtime/event_poller.hpp"
#include "devices/cuda/runtime/memory_pool.hpp"
#include "devices/cuda/runtime/stream.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

const std::byte* bytes_of(const Tensor& tensor) {
  return static_cast<const std::byte*>(tensor.data());
}

}  // namespace

/// A block of the pool.
class Stream::Allocation {
 public:
  Allocation(Stream& stream, void* memory, std::size_t bytes, cudaStream_t first_user)
      : buffer(memory, stream.shared_from_this()),
        pool_(stream.pool_.get()),
        bytes_(bytes),
        first_user_(first_user) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { pool_->free(buffer.data(), bytes_, first_user_); }

  StreamBuffer buffer;

 private:
  MemoryPool* pool_;
  std::size_t bytes_;
  cudaStream_t first_user_;
};

/// Memory that another library owns, and would free without regard to this stream's order.
class Stream::ExternalBuffer {
 public:
  ExternalBuffer(Stream& stream, const void* memory, std::shared_ptr<void> owner)
      : buffer(const_cast<void*>(memory), stream.shared_from_this()),
        stream_(&stream),
        owner_(std::move(owner)) {}
  ExternalBuffer(const ExternalBuffer&) = delete;
  ExternalBuffer& operator=(const ExternalBuffer&) = delete;

  // Errors are ignored, because a GPU that has failed reads nothing any more.
  ~ExternalBuffer() {
    catch_status([&] {
      const DeviceGuard current(stream_->gpu_);
      stream_->poller_->call_after(std::make_shared<Event>(stream_->kernels_.get()),
                                   [owner = std::move(owner_)] {});
    });
  }

  StreamBuffer buffer;

 private:
  Stream* stream_;
  std::shared_ptr<void> owner_;
};

std::shared_ptr<Buffer> Stream::allocate(std::size_t bytes) {
  return allocate(bytes, kernels_.get());
}

std::shared_ptr<Buffer> Stream::allocate(std::size_t bytes, cudaStream_t first_user) {
  require_not_capturing();
  void* memory = nullptr;
  guard([&] {
    memory = pool_->allocate(bytes, first_user);
    if (memory != nullptr) return;
    make_room(first_user);
    memory = pool_->allocate(bytes, first_user);
    if (memory == nullptr) pool_->throw_out_of_memory(bytes);
  });
  const auto allocation = std::make_shared<Allocation>(*this, memory, bytes, first_user);
  return {allocation, &allocation->buffer};
}

void Stream::make_room(cudaStream_t first_user) {
  std::unique_lock lock(caches_mutex_);
  const std::vector<std::weak_ptr<EvictableCache>> caches = caches_;
  lock.unlock();
  for (const std::weak_ptr<EvictableCache>& weak : caches) {
    if (const std::shared_ptr<EvictableCache> cache = weak.lock()) cache->release();
  }
  pool_->release_cached();
  // Another stream can reuse memory that kernels still use only by waiting for those kernels.
  if (first_user != kernels_.get()) Event(kernels_.get()).make_stream_wait(first_user);
}

void Stream::add_evictable(std::weak_ptr<EvictableCache> cache) {
  const std::scoped_lock lock(caches_mutex_);
  std::erase_if(caches_, [](const std::weak_ptr<EvictableCache>& each) { return each.expired(); });
  caches_.push_back(std::move(cache));
}

std::size_t Stream::spare_bytes() const {
  return pool_->spare_bytes();
}

std::size_t Stream::bytes_in_use() const {
  return pool_->bytes_in_use();
}

Tensor Stream::adopt(const Tensor& tensor) {
  if (is_resident(tensor, *this)) return tensor;
  if (!holds(tensor)) return upload(to_host(tensor));
  std::shared_ptr<Buffer> buffer = allocate(tensor.byte_size());
  guard([&] {
    check(cudaMemcpyAsync(buffer->data(), tensor.data(), tensor.byte_size(),
                          cudaMemcpyDeviceToDevice, kernels_.get()),
          "start a copy");
  });
  return Buffer::view(std::move(buffer), type_of(tensor));
}

Tensor Stream::upload(const Tensor& on_host) {
  if (on_host.dtype() == DType::string) fail(Code::unimplemented, "a GPU cannot hold strings");
  const std::size_t bytes = on_host.byte_size();
  std::shared_ptr<Buffer> buffer = allocate(bytes, bytes > 0 ? uploads_->stream() : kernels_.get());
  guard([&] { uploads_->upload(buffer->data(), bytes_of(on_host), bytes, kernels_.get()); });
  return Buffer::view(std::move(buffer), type_of(on_host));
}

Tensor Stream::fetch(const Tensor& finished) {
  return Tensor::build(finished.dtype(), finished.shape(), [&](void* memory) {
    guard([&] {
      downloads_->download(static_cast<std::byte*>(memory), bytes_of(finished),
                           finished.byte_size());
    });
  });
}

Tensor Stream::borrow(const void* data, const TensorType& type, void* stream,
                      std::shared_ptr<void> owner) {
  if (type.byte_size() == 0) return Buffer::view(allocate(0), type);
  guard([&] {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, data), "look up an address");
    require(attributes.type == cudaMemoryTypeDevice && attributes.device == gpu_,
            "its data is not in the memory of GPU:{}", gpu_);
    Event(static_cast<cudaStream_t>(stream)).make_stream_wait(kernels_.get());
  });
  const auto external = std::make_shared<ExternalBuffer>(*this, data, std::move(owner));
  return adopt(Buffer::view({external, &external->buffer}, type));
}

std::shared_ptr<void> Stream::lend(const Tensor& tensor, void* stream) {
  auto* reader = static_cast<cudaStream_t>(stream);
  guard([&] { Event(kernels_.get()).make_stream_wait(reader); });
  // The reader's kernels may still be queued when it releases the tensor, and ours would reuse the
  // memory.
  const auto give_back = [self = shared_from_this(), tensor, reader](void*) {
    catch_status(
        [&] { self->guard([&] { Event(reader).make_stream_wait(self->kernels_.get()); }); });
  };
  return {nullptr, give_back};
}

}  // namespace troupe::cuda

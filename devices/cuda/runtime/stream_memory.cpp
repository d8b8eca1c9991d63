// How tensors get into a stream's memory, and out of it.

#include "devices/cuda/runtime/copy_stream.hpp"
#include "devices/cuda/runtime/event_poller.hpp"
#include "devices/cuda/runtime/memory_pool.hpp"
#include "devices/cuda/runtime/stream.hpp"
#include "messages/fail.hpp"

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

/// Another library's memory, which knows nothing of this stream's order.
class Stream::Loan {
 public:
  Loan(Stream& stream, const void* memory, std::shared_ptr<void> owner)
      : buffer(const_cast<void*>(memory), stream.shared_from_this()),
        stream_(&stream),
        owner_(std::move(owner)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  // A card that has failed reads nothing any more.
  ~Loan() {
    attempt([&] {
      const CurrentCard current(stream_->card_);
      stream_->watcher_->call_after(std::make_shared<Event>(stream_->kernels_.get()),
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
  refuse_capture();
  void* memory = nullptr;
  guard([&] {
    memory = pool_->allocate(bytes, first_user);
    if (memory != nullptr) return;
    make_room(first_user);
    memory = pool_->allocate(bytes, first_user);
    if (memory == nullptr) pool_->refuse(bytes);
  });
  const auto allocation = std::make_shared<Allocation>(*this, memory, bytes, first_user);
  return {allocation, &allocation->buffer};
}

void Stream::make_room(cudaStream_t first_user) {
  std::unique_lock lock(hoards_mutex_);
  const std::vector<std::weak_ptr<EvictableCache>> hoards = hoards_;
  lock.unlock();
  for (const std::weak_ptr<EvictableCache>& weak : hoards) {
    if (const std::shared_ptr<EvictableCache> hoard = weak.lock()) hoard->release();
  }
  pool_->drop_kept();
  // Another stream can have what kernels still use only by waiting for them.
  if (first_user != kernels_.get()) Event(kernels_.get()).hold_back(first_user);
}

void Stream::add_evictable(std::weak_ptr<EvictableCache> hoard) {
  const std::scoped_lock lock(hoards_mutex_);
  std::erase_if(hoards_, [](const std::weak_ptr<EvictableCache>& each) { return each.expired(); });
  hoards_.push_back(std::move(hoard));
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
    require(attributes.type == cudaMemoryTypeDevice && attributes.device == card_,
            "its data is not in the memory of GPU:{}", card_);
    Event(static_cast<cudaStream_t>(stream)).hold_back(kernels_.get());
  });
  const auto loan = std::make_shared<Loan>(*this, data, std::move(owner));
  return adopt(Buffer::view({loan, &loan->buffer}, type));
}

std::shared_ptr<void> Stream::lend(const Tensor& tensor, void* stream) {
  auto* reader = static_cast<cudaStream_t>(stream);
  guard([&] { Event(kernels_.get()).hold_back(reader); });
  // The reader's kernels may still be queued when it lets go, and ours would reuse the memory.
  const auto give_back = [self = shared_from_this(), tensor, reader](void*) {
    attempt([&] { self->guard([&] { Event(reader).hold_back(self->kernels_.get()); }); });
  };
  return {nullptr, give_back};
}

}  // namespace troupe::cuda

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "actors/links/byte_stream.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// One direction. New memory is all zeros, and that is an empty ring.
struct Ring {
  static constexpr std::size_t capacity = std::size_t{1} << 20;
  /// The writer publishes its progress this often, so that both sides copy at once.
  static constexpr std::size_t publish_interval = std::size_t{32} << 10;
  /// Processors fetch cache lines in pairs.
  static constexpr std::size_t alignment = 128;

  /// Byte counts since the start. They never wrap.
  alignas(alignment) std::atomic<std::uint64_t> written;
  alignas(alignment) std::atomic<std::uint64_t> read;
  alignas(alignment) std::atomic<bool> is_reader_asleep;
  alignas(alignment) std::atomic<bool> is_writer_asleep;
  alignas(alignment) std::array<std::byte, capacity> bytes;
};

using Rings = std::array<Ring, 2>;
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

class SharedMemoryStream final : public ByteStream {
 public:
  SharedMemoryStream(UniqueFd socket, Rings* rings, bool is_first)
      : ByteStream(std::move(socket)),
        rings_(rings),
        in_(&(*rings)[is_first ? 0 : 1]),
        out_(&(*rings)[is_first ? 1 : 0]) {}
  SharedMemoryStream(const SharedMemoryStream&) = delete;
  SharedMemoryStream& operator=(const SharedMemoryStream&) = delete;
  ~SharedMemoryStream() override { munmap(rings_, sizeof *rings_); }

  std::size_t read(std::span<std::byte> destination) override {
    const bool had_ended = has_ended_;
    const std::uint64_t first = in_->read.load(std::memory_order_relaxed);
    const std::size_t total = std::min<std::uint64_t>(destination.size(), in_->written - first);
    if (total == 0 && had_ended) fail(Code::unavailable, "the connection was closed");
    for (std::size_t done = 0; done < total;) {
      const std::size_t offset = (first + done) % Ring::capacity;
      const std::size_t bytes =
          std::min({total - done, Ring::capacity - offset, Ring::publish_interval});
      std::memcpy(&destination[done], &in_->bytes[offset], bytes);
      done += bytes;
      in_->read = first + done;
    }
    if (total > 0) wake(in_->is_writer_asleep);
    return total;
  }

  std::size_t write(std::span<const iovec> segments) override {
    const std::uint64_t first = out_->written.load(std::memory_order_relaxed);
    std::uint64_t next = first;
    std::uint64_t published = first;
    for (const iovec& segment : segments) {
      std::span rest(static_cast<const std::byte*>(segment.iov_base), segment.iov_len);
      while (!rest.empty() && has_room(next)) {
        const std::size_t offset = next % Ring::capacity;
        const std::size_t bytes = std::min(
            {rest.size(), end_of_room_ - next, Ring::capacity - offset, Ring::publish_interval});
        std::memcpy(&out_->bytes[offset], rest.data(), bytes);
        rest = rest.subspan(bytes);
        next += bytes;
        if (next - published >= Ring::publish_interval) publish(published = next);
      }
      if (!rest.empty()) break;
    }
    if (next != published) publish(next);
    return next - first;
  }

  // Each side sets its flag and then checks the ring, or publishes and then checks the flag, so no
  // wake-up is lost.
  std::optional<std::uint32_t> prepare_to_sleep(bool wants_room) override {
    in_->is_reader_asleep = true;
    if (wants_room) out_->is_writer_asleep = true;
    const bool can_write = wants_room && out_->written - out_->read < Ring::capacity;
    if (has_ended_ || can_write || in_->written != in_->read) return {};
    return EPOLLIN;
  }

  void stay_awake() override {
    in_->is_reader_asleep = false;
    out_->is_writer_asleep = false;
  }

  void wake_up() override {
    stay_awake();
    std::array<char, 64> wakeups{};
    const ssize_t bytes = recv(socket(), wakeups.data(), wakeups.size(), MSG_DONTWAIT);
    if (bytes == 0 || (bytes < 0 && errno != EAGAIN && errno != EINTR)) has_ended_ = true;
  }

  bool is_shared_memory() const override { return true; }

 private:
  /// It looks at the reader's cache line only when the room that it knows of is used up.
  bool has_room(std::uint64_t next) {
    if (next == end_of_room_) end_of_room_ = out_->read + Ring::capacity;
    return next != end_of_room_;
  }

  void publish(std::uint64_t written) {
    out_->written = written;
    wake(out_->is_reader_asleep);
  }

  void wake(std::atomic<bool>& is_asleep) const {
    if (is_asleep && is_asleep.exchange(false)) send(socket(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  Rings* rings_;
  Ring* in_;
  Ring* out_;
  std::uint64_t end_of_room_ = Ring::capacity;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace

UniqueFd create_ring_memory() {
  UniqueFd memory(memfd_create("troupe-link", MFD_CLOEXEC | MFD_ALLOW_SEALING), "share memory");
  if (ftruncate(memory.get(), sizeof(Rings)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    fail_with_errno("share memory");
  }
  return memory;
}

ByteStreamPtr shared_memory_stream(UniqueFd socket, const UniqueFd& memory, bool is_first) {
  // Touching memory beyond the file's end would kill this process.
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
      std::cmp_not_equal(lseek(memory.get(), 0, SEEK_END), sizeof(Rings))) {
    fail(Code::unavailable, "the memory that it has shared is not a link's");
  }
  void* rings = mmap(nullptr, sizeof(Rings), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (rings == MAP_FAILED) fail_with_errno("map shared memory");
  return std::make_unique<SharedMemoryStream>(std::move(socket), static_cast<Rings*>(rings),
                                              is_first);
}

}  // namespace troupe

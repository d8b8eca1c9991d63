#include "runtime/c_api/core/buffer.hpp"

#include <algorithm>
#include <limits>
#include <memory>

#include "messages/codecs/schema_codec.hpp"
#include "runtime/c_api/core/status.hpp"

namespace troupe::c_api {
namespace {

std::byte* allocate_into(TF_Buffer& buffer, std::size_t length) {
  auto* bytes = new std::byte[length];
  buffer = {bytes, length,
            [](void* data, std::size_t /*length*/) { delete[] static_cast<std::byte*>(data); }};
  return bytes;
}

}  // namespace

void parse_argument(const void* bytes, std::size_t length, google::protobuf::MessageLite& message,
                    std::string_view what) {
  require(bytes != nullptr || length == 0, "{} is null", what);
  const Status status = catch_status(
      [&] { parse_message({static_cast<const char*>(bytes), length}, message, what); });
  if (status.ok()) return;
  throw Error(status.code == Code::data_loss ? Code::invalid_argument : status.code,
              status.message);
}

void fill_buffer(const google::protobuf::MessageLite& message, TF_Buffer* buffer) {
  require(buffer != nullptr && buffer->data == nullptr, "the buffer to fill must be an empty one");
  const std::size_t length = message.ByteSizeLong();
  require(length <= std::numeric_limits<int>::max(), "a protocol buffer cannot have {} bytes",
          length);
  message.SerializeWithCachedSizesToArray(
      reinterpret_cast<std::uint8_t*>(allocate_into(*buffer, length)));
}

TF_Buffer* new_buffer(const google::protobuf::MessageLite& message) {
  auto buffer = std::make_unique<TF_Buffer>();
  fill_buffer(message, buffer.get());
  return buffer.release();
}

}  // namespace troupe::c_api

TF_Buffer* TF_NewBuffer() {
  return new (std::nothrow) TF_Buffer{};
}

TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length) {
  return troupe::c_api::report_to(nullptr, [&] {
    auto buffer = std::make_unique<TF_Buffer>();
    std::copy_n(static_cast<const std::byte*>(bytes), length,
                troupe::c_api::allocate_into(*buffer, length));
    return buffer.release();
  });
}

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer != nullptr && buffer->data_deallocator != nullptr) {
    buffer->data_deallocator(const_cast<void*>(buffer->data), buffer->length);
  }
  delete buffer;
}

TF_Buffer TF_GetBuffer(TF_Buffer* buffer) {
  return *buffer;
}

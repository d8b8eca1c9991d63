#include "actors/links/frames.hpp"

#include <algorithm>
#include <cstring>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_segments_per_write = 256;

iovec to_iovec(std::span<const std::byte> bytes) {
  return {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

}  // namespace

void FrameWriter::push(Packet&& packet) {
  std::string header = encode_preamble(packet);
  const Outgoing& outgoing = packets_.emplace_back(std::move(header), std::move(packet));
  const auto add = [this](const void* data, std::size_t bytes) {
    if (bytes > 0) segments_.push_back({{static_cast<const std::byte*>(data), bytes}});
    unframed_bytes_ += bytes;
  };
  add(outgoing.header.data(), outgoing.header.size());
  for (const Tensor& tensor : outgoing.packet.tensors) {
    if (tensor.dtype() != DType::string) add(tensor.data(), tensor.byte_size());
  }
  segments_.back().ends_packet = true;
}

bool FrameWriter::has_work() const {
  return header_left_ + bytes_left_ > 0 || (unframed_bytes_ > 0 && credit_ > 0) ||
         is_heartbeat_due_ || granted_ >= FrameHeader::window / 4;
}

void FrameWriter::begin_frame() {
  bytes_left_ = std::min({unframed_bytes_, credit_, FrameHeader::max_bytes});
  unframed_bytes_ -= bytes_left_;
  credit_ -= bytes_left_;
  header_ = {static_cast<std::uint32_t>(bytes_left_),
             static_cast<std::uint32_t>(std::exchange(granted_, 0))};
  header_left_ = sizeof header_;
  is_heartbeat_due_ = false;
}

bool FrameWriter::write(ByteStream& stream, std::vector<Packet>& written) {
  if (!has_work()) return false;
  if (header_left_ + bytes_left_ == 0) begin_frame();
  std::array<iovec, max_segments_per_write> list;
  std::size_t count = 0;
  list[count++] = to_iovec(std::as_bytes(std::span(&header_, 1)).last(header_left_));
  auto segment = segments_.begin();
  for (std::size_t left = bytes_left_; left > 0 && count < list.size(); ++segment) {
    const std::size_t bytes = std::min(left, segment->bytes.size());
    list[count++] = to_iovec(segment->bytes.first(bytes));
    left -= bytes;
  }
  const std::size_t bytes = stream.write(std::span(list).first(count));
  const std::size_t of_header = std::min(bytes, header_left_);
  header_left_ -= of_header;
  consume(bytes - of_header, written);
  return bytes > 0;
}

void FrameWriter::consume(std::size_t bytes, std::vector<Packet>& written) {
  total_ += bytes;
  bytes_left_ -= bytes;
  while (bytes > 0) {
    Segment& segment = segments_.front();
    if (bytes < segment.bytes.size()) {
      segment.bytes = segment.bytes.subspan(bytes);
      return;
    }
    bytes -= segment.bytes.size();
    if (segment.ends_packet) {
      written.push_back(std::move(packets_.front().packet));
      packets_.pop_front();
    }
    segments_.pop_front();
  }
}

FrameReader::ReadResult FrameReader::read(ByteStream& stream) {
  const auto destination = [this] {
    return packets_.next_buffer().first(std::min(packets_.next_buffer().size(), bytes_left_));
  };
  const bool is_direct = destination().size() >= min_direct_bytes;
  const std::size_t count = stream.read(is_direct ? destination() : buffer_);
  ReadResult result{.has_input = count > 0};
  if (is_direct) {
    advance(count, result);
    return result;
  }
  for (std::span<const std::byte> rest(buffer_.data(), count); !rest.empty();) {
    if (bytes_left_ == 0) {
      rest = rest.subspan(take_header(rest, result));
      continue;
    }
    const std::size_t bytes = std::min(rest.size(), destination().size());
    std::memcpy(destination().data(), rest.data(), bytes);
    rest = rest.subspan(bytes);
    advance(bytes, result);
  }
  return result;
}

std::size_t FrameReader::take_header(std::span<const std::byte> bytes, ReadResult& result) {
  const std::size_t count = std::min(bytes.size(), sizeof header_ - header_read_);
  std::memcpy(reinterpret_cast<std::byte*>(&header_) + header_read_, bytes.data(), count);
  header_read_ = (header_read_ + count) % sizeof header_;
  if (header_read_ > 0) return count;
  if (header_.bytes > FrameHeader::max_bytes || header_.credit > FrameHeader::window) {
    fail(Code::data_loss, "a frame of {} bytes with a credit of {} is out of bounds", header_.bytes,
         header_.credit);
  }
  bytes_left_ = header_.bytes;
  result.credit += header_.credit;
  return count;
}

void FrameReader::advance(std::size_t bytes, ReadResult& result) {
  bytes_left_ -= bytes;
  packet_bytes_ += bytes;
  result.bytes += bytes;
  if (std::optional<Packet> packet = packets_.advance(bytes)) {
    deliver_(std::move(*packet), std::exchange(packet_bytes_, 0));
  }
}

}  // namespace troupe

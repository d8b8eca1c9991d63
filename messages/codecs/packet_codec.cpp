#include "messages/codecs/packet_codec.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// How far a header or a table may grow ahead of the bytes that have arrived.
constexpr std::size_t growth_bytes = std::size_t{64} << 10;

void append(std::string& text, std::uint64_t number) {
  text.append(reinterpret_cast<const char*>(&number), sizeof number);
}

[[noreturn]] void fail_as_damaged(std::string_view why) {
  fail(Code::data_loss, "a packet is damaged: {}", why);
}

class Table {
 public:
  explicit Table(std::string_view bytes) : rest_(bytes) {}

  bool is_at_end() const { return rest_.empty(); }

  TensorType take_type() {
    const std::uint64_t dtype = take_number();
    if (dtype > UINT8_MAX || size_of(static_cast<DType>(dtype)) == 0) {
      fail_as_damaged("a dtype is unknown");
    }
    TensorType type{static_cast<DType>(dtype)};
    for (std::uint64_t rank = take_number(); rank > 0; --rank) {
      type.shape.push_back(static_cast<std::int64_t>(take_number()));
    }
    return type;
  }

  Tensor take_strings(const Shape& shape) {
    if (std::cmp_greater(shape.elements(), rest_.size() / sizeof(std::uint64_t))) {
      fail_as_damaged("it lacks strings");
    }
    return Tensor::build(DType::string, shape, [&](void* memory) {
      std::generate_n(static_cast<std::string*>(memory), shape.elements(),
                      [this] { return take(take_number()); });
    });
  }

 private:
  std::string_view take(std::uint64_t bytes) {
    if (bytes > rest_.size()) fail_as_damaged("its table is cut short");
    return std::exchange(rest_, rest_.substr(bytes)).substr(0, bytes);
  }

  std::uint64_t take_number() {
    std::uint64_t number = 0;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }

  std::string_view rest_;
};

Status limit_exceeded(std::uint64_t limit, std::string_view what) {
  return {Code::resource_exhausted, fmt::format("a packet exceeds {} {}", limit, what)};
}

}  // namespace

std::string encode_preamble(const Packet& packet) {
  constexpr std::size_t usual_entry_bytes = 48;
  PacketPrefix prefix{.key = packet.key, .header_bytes = packet.header.size()};
  std::string header;
  header.reserve(sizeof prefix + packet.header.size() +
                 (usual_entry_bytes * packet.tensors.size()));
  header.append(sizeof prefix, '\0').append(packet.header);
  for (const Tensor& tensor : packet.tensors) {
    append(header, static_cast<std::uint64_t>(tensor.dtype()));
    append(header, tensor.shape().rank());
    for (const std::int64_t size : tensor.shape()) append(header, size);
    if (tensor.dtype() != DType::string) {
      prefix.tensor_bytes += tensor.byte_size();
      continue;
    }
    for (const std::string& text : tensor.values<std::string>()) {
      append(header, text.size());
      header += text;
    }
  }
  prefix.table_bytes = header.size() - sizeof prefix - prefix.header_bytes;
  std::memcpy(header.data(), &prefix, sizeof prefix);
  return header;
}

PacketReader::PacketReader(MemoryBudget::Ptr budget, Allocate allocate)
    : budget_(std::move(budget)),
      allocate_(std::move(allocate)),
      next_buffer_(std::as_writable_bytes(std::span(&prefix_, 1))) {}

std::optional<Packet> PacketReader::advance(std::size_t bytes) {
  next_buffer_ = next_buffer_.subspan(bytes);
  if (!next_buffer_.empty() || find_next_buffer()) return {};
  stage_ = Stage::prefix;
  next_buffer_ = std::as_writable_bytes(std::span(&prefix_, 1));
  table_.clear();
  if (table_.capacity() > growth_bytes) table_.shrink_to_fit();
  return std::exchange(packet_, {});
}

bool PacketReader::find_next_buffer() {
  if (stage_ == Stage::prefix) {
    check_prefix();
    stage_ = Stage::header;
  }
  if (stage_ == Stage::header) {
    if (grow(packet_.header, prefix_.header_bytes)) return true;
    stage_ = packet_.drop_status.ok() ? Stage::table : Stage::tensors;
  }
  if (stage_ == Stage::table) {
    if (grow(table_, prefix_.table_bytes)) return true;
    stage_ = Stage::tensors;
    Status status = catch_status([this] { read_table(); });
    if (status.code == Code::resource_exhausted) {
      drop_tensors(std::move(status), prefix_.tensor_bytes);
    } else if (!status.ok()) {
      throw Error(Code::data_loss, std::move(status.message));
    }
  }
  if (unskipped_bytes_ > 0) {
    table_.resize(std::min<std::uint64_t>(unskipped_bytes_, growth_bytes));
    unskipped_bytes_ -= table_.size();
    next_buffer_ = std::as_writable_bytes(std::span(table_));
    return true;
  }
  if (unwritten_.empty()) return false;
  next_buffer_ = unwritten_.back();
  unwritten_.pop_back();
  return true;
}

bool PacketReader::grow(std::string& text, std::size_t size) {
  const std::size_t written = text.size();
  if (written == size) return false;
  text.resize(std::min(size, written + growth_bytes));
  next_buffer_ = std::as_writable_bytes(std::span(text).subspan(written));
  return true;
}

void PacketReader::check_prefix() {
  const auto& [key, header_bytes, table_bytes, tensor_bytes] = prefix_;
  constexpr std::uint64_t max_header = PacketPrefix::max_header_bytes;
  if (header_bytes > max_header) throw Error(limit_exceeded(max_header, "bytes of header"));
  if (std::max(table_bytes, tensor_bytes) > INT64_MAX) fail_as_damaged("a length is absurd");
  packet_.key = key;
  Status status;
  if (table_bytes > max_header) {
    status = limit_exceeded(max_header, "bytes of strings");
  } else if (tensor_bytes > PacketPrefix::max_tensor_bytes) {
    status = limit_exceeded(PacketPrefix::max_tensor_bytes, "bytes");
  } else if (budget_ && table_bytes + tensor_bytes > growth_bytes) {
    // Strings are charged only once they are read, and small tensors never, so both count here.
    status =
        catch_status([&] { const MemoryBudget::Charge all(budget_, table_bytes + tensor_bytes); });
  }
  if (!status.ok()) drop_tensors(std::move(status), table_bytes + tensor_bytes);
}

void PacketReader::read_table() {
  const MemoryBudget::Scope charged(budget_);
  std::uint64_t unclaimed = prefix_.tensor_bytes;
  for (Table table(table_); !table.is_at_end();) {
    if (packet_.tensors.size() == PacketPrefix::max_tensors) {
      throw Error(limit_exceeded(PacketPrefix::max_tensors, "tensors"));
    }
    const TensorType type = table.take_type();
    if (type.dtype == DType::string) {
      packet_.tensors.push_back(table.take_strings(type.shape));
      continue;
    }
    const std::size_t bytes = type.byte_size();
    if (bytes > unclaimed) fail_as_damaged("it lacks its tensors' bytes");
    unclaimed -= bytes;
    auto buffer = allocate_(bytes);
    if (bytes > 0) unwritten_.emplace_back(buffer->data(), bytes);
    packet_.tensors.push_back(Buffer::view(std::move(buffer), type));
  }
  if (unclaimed > 0) fail_as_damaged("it has bytes of no tensor");
  std::ranges::reverse(unwritten_);
}

void PacketReader::drop_tensors(Status reason, std::uint64_t unread_bytes) {
  packet_.drop_status = std::move(reason);
  packet_.tensors.clear();
  unwritten_.clear();
  unskipped_bytes_ = unread_bytes;
}

std::string packet_to_bytes(const Packet& packet) {
  std::string bytes = encode_preamble(packet);
  for (const Tensor& tensor : packet.tensors) {
    if (tensor.dtype() == DType::string) continue;
    bytes.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  return bytes;
}

Packet packet_from_bytes(std::string_view bytes) {
  // An empty string takes 8 bytes here and 32 in memory, and a small buffer is padded.
  constexpr std::size_t growth = 16;
  PacketReader reader(std::make_shared<MemoryBudget>(bytes.size() * growth));
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), reader.next_buffer().size());
    std::memcpy(reader.next_buffer().data(), bytes.data(), count);
    bytes.remove_prefix(count);
    std::optional<Packet> packet = reader.advance(count);
    if (packet && bytes.empty() && packet->drop_status.ok()) return std::move(*packet);
    if (packet) break;
  }
  fail(Code::data_loss, "the bytes are not one whole packet");
}

}  // namespace troupe

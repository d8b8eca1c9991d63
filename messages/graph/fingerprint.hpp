#pragma once

#include <array>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "messages/graph/graph.hpp"

namespace troupe {

/// A 128-bit hash that identifies content within one process: equal fingerprints are taken as equal
/// content.
struct Fingerprint {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  struct Hash {
    std::size_t operator()(const Fingerprint& fingerprint) const noexcept {
      return fingerprint.low;
    }
  };

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

/// Hashes content incrementally. It allocates nothing, because every eager op is fingerprinted.
class Fingerprinter {
 public:
  template <class T>
    requires std::is_scalar_v<T>
  void add(T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for an identity
    add_bytes(static_cast<const void*>(&value), sizeof(T));
  }

  void add_text(std::string_view text) {
    add(text.size());
    add_bytes(text.data(), text.size());
  }

  void add_type(DType dtype, const Shape& shape) {
    add(dtype);
    add(shape.rank());
    for (const std::int64_t size : shape) add(size);
  }
  void add_type(const Tensor& tensor) { add_type(tensor.dtype(), tensor.shape()); }

  void add_fingerprint(const Fingerprint& fingerprint) {
    add(fingerprint.low);
    add(fingerprint.high);
  }

  /// The tensor must be in host memory.
  void add_values(const Tensor& tensor);
  void add_attributes(const Attributes& attributes);
  /// Adds all of the node but its name.
  void add_node(const GraphNode& node);
  void add_graph(const Graph& graph);

  Fingerprint finish() const;

 private:
  void add_bytes(const void* bytes, std::size_t count) {
    if (count > pending_.size() - used_) return hash_pending(bytes, count);
    std::copy_n(static_cast<const char*>(bytes), count, pending_.data() + used_);
    used_ += count;
  }

  /// Replaces the pending bytes by their hash, followed by the hash of `bytes`.
  void hash_pending(const void* bytes, std::size_t count);

  std::array<char, 240> pending_;
  std::size_t used_ = 0;
};

}  // namespace troupe

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "devices/ops/schema/operation.hpp"

struct UConverter;

// Conversions between strings and code points, as the attributes of the Unicode ops say.
namespace troupe {

using CodePoints = std::vector<std::int32_t>;

/// How a malformed sequence or an invalid code point is handled.
struct UnicodePolicy {
  enum class Action : std::uint8_t { replace, ignore, refuse };

  explicit UnicodePolicy(const Attributes& attributes);

  Action action = Action::replace;
  std::int32_t replacement = 0;
};

/// It is not thread-safe.
class UnicodeDecoder {
 public:
  /// Throws InvalidArgument for an encoding that ICU does not know.
  explicit UnicodeDecoder(const Operation& op) : UnicodeDecoder(op.op(), op.attributes()) {}
  UnicodeDecoder(std::string_view op, const Attributes& attributes);
  UnicodeDecoder(const UnicodeDecoder&) = delete;
  UnicodeDecoder& operator=(const UnicodeDecoder&) = delete;

  /// Appends the characters of `text` to `points`, and their first bytes' positions to `offsets`.
  void decode(std::string_view text, CodePoints& points, Ints* offsets = nullptr);

 private:
  UnicodePolicy policy_;
  bool replaces_controls_;
  bool refuses_controls_;
  /// ICU's converter sets this flag through a callback.
  bool was_malformed_ = false;
  std::unique_ptr<UConverter, void (*)(UConverter*)> converter_;
};

class UnicodeEncoder {
 public:
  explicit UnicodeEncoder(const Attributes& attributes);

  /// Leaves out numbers that are not code points.
  std::string encode(std::span<const std::int32_t> points) const;

 private:
  int unit_bytes_ = 1;
};

}  // namespace troupe

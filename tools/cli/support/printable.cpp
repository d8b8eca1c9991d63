#include "support/printable.hpp"

#include <fmt/core.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

namespace troupe::cli {

std::string printable(std::string_view text) {
  constexpr std::uint32_t hidden = U_GC_CC_MASK | U_GC_CF_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  std::string safe;
  for (std::size_t next = 0; next < text.size();) {
    const std::size_t first = next;
    UChar32 character = 0;
    U8_NEXT(bytes, next, text.size(), character);
    if (character >= 0 && (U_GET_GC_MASK(character) & hidden) == 0) {
      safe += text.substr(first, next - first);
      continue;
    }
    for (std::size_t i = first; i < next; ++i) safe += fmt::format("\\x{:02x}", bytes[i]);
  }
  return safe;
}

}  // namespace troupe::cli

#include "runtime/c_api/graph/missing_ops.hpp"

#include <mutex>
#include <unordered_map>

#include "devices/ops/schema/schema_parser.hpp"

namespace troupe::c_api {
namespace {

/// Ops that have the same signature, in the notation of schemas.
struct MissingOps {
  std::string_view signature;
  std::string_view names;
};

// tests/oracle/test_missing_ops.py checks this table, and writes it if it is run as a script.
// NOLINTNEXTLINE(modernize-avoid-c-arrays): the rows need no count.
constexpr MissingOps missing_ops[] = {
#include "runtime/c_api/graph/missing_ops.inc"
};

bool has_word(std::string_view text, std::string_view word) {
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(' ', start), text.size());
    if (text.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

}  // namespace

const OpSchema* find_missing_op(std::string_view name) {
  static std::mutex mutex;
  static std::unordered_map<std::string, OpSchema> parsed;
  const std::scoped_lock lock(mutex);
  const std::string key(name);
  if (const auto found = parsed.find(key); found != parsed.end()) return &found->second;
  for (const auto& [signature, names] : missing_ops) {
    if (!has_word(names, name)) continue;
    return &parsed.emplace(key, parse_schema(key + std::string(signature))).first->second;
  }
  return nullptr;
}

}  // namespace troupe::c_api

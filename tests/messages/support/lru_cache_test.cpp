#include "messages/support/lru_cache.hpp"

#include <doctest/doctest.h>

#include <string>

namespace troupe {
namespace {

using LetterCache = LruCache<std::string, int>;

std::string letters_in(const LetterCache::Entries& entries) {
  std::string letters;
  for (const auto& entry : entries) letters += entry.key;
  return letters;
}

TEST_CASE("an LRU cache evicts the entry that was used longest ago") {
  LetterCache cache(2);
  cache.insert("a", 1);
  cache.insert("b", 2);
  CHECK(*cache.find("a") == 1);
  CHECK(letters_in(cache.insert("c", 3)) == "b");
  CHECK(cache.find("b") == nullptr);
  CHECK(letters_in(cache.entries()) == "ca");
}

TEST_CASE("an LRU cache counts the costs of the entries that it still holds") {
  LetterCache cache(10);
  cache.insert("a", 1, 4);
  cache.insert("b", 2, 4);
  CHECK(letters_in(cache.insert("a", 3, 6)) == "a");
  CHECK(*cache.find("a") == 3);
  CHECK(letters_in(cache.erase_if([](const auto& entry) { return entry.value == 2; })) == "b");
  CHECK(cache.insert("c", 4, 4).empty());
  CHECK(letters_in(cache.insert("d", 5, 11)) == "acd");
  CHECK(cache.insert("e", 6, 10).empty());
  CHECK(letters_in(cache.clear()) == "e");
  CHECK(cache.size() == 0);
}

}  // namespace
}  // namespace troupe

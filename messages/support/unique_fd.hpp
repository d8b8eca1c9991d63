#pragma once

#include <unistd.h>

#include <string_view>
#include <utility>

namespace troupe {

/// Throws what `errno` says, under the nearest status code.
[[noreturn]] void fail_with_errno(std::string_view action);

/// Owns a file descriptor, or nothing.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int number) : number_(number) {}
  /// Throws "cannot `action`", with the reason in `errno`, if `number` is negative.
  UniqueFd(int number, std::string_view action) : number_(number) {
    if (number < 0) fail_with_errno(action);
  }
  UniqueFd(UniqueFd&& other) noexcept : number_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~UniqueFd() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

}  // namespace troupe

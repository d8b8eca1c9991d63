// These functions take the place of the C library's, in libtroupe too.

#include "pauses.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <iostream>

namespace {

std::atomic<int> calls_until_pause = 0;

void count_call() {
  if (calls_until_pause <= 0 || --calls_until_pause > 0) return;
  std::cout << "{\"result\": \"paused\"}\n" << std::flush;
  std::string line;
  std::getline(std::cin, line);
}

}  // namespace

void troupe::cli::pause_before_file_call(int count) {
  calls_until_pause = count;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  count_call();
  return static_cast<int>(syscall(SYS_renameat2, from_folder, from, to_folder, to, flags));
}

int rename(const char* from, const char* to) noexcept {
  return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int mkdir(const char* path, mode_t mode) noexcept {
  count_call();
  return mkdirat(AT_FDCWD, path, mode);
}

int rmdir(const char* path) noexcept {
  count_call();
  return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

int unlink(const char* path) noexcept {
  count_call();
  return unlinkat(AT_FDCWD, path, 0);
}

int access(const char* path, int mode) noexcept {
  count_call();
  return faccessat(AT_FDCWD, path, mode, 0);
}

// Thousands of real syncs would take minutes on a busy disk.
int fsync(int /*descriptor*/) {
  count_call();
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

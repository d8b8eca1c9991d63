#pragma once

#include <cstdint>

#include "devices/function_ref.hpp"

namespace troupe::cpu {

/// Calls `body(first, last)` on equal shares of [0, count), on up to `threads` OpenMP threads: the
/// same team that oneDNN uses. Rethrows what a share throws.
void parallel_for(int threads, std::int64_t count,
                  FunctionRef<void(std::int64_t, std::int64_t)> body);

/// What OMP_THREAD_LIMIT allows. oneDNN relies on getting all the threads that it has planned for.
int max_team_size();

/// Sets the calling thread's OpenMP cap, which oneDNN reads, and restores it.
class ThreadCap {
 public:
  explicit ThreadCap(int threads);
  ThreadCap(const ThreadCap&) = delete;
  ThreadCap& operator=(const ThreadCap&) = delete;
  ~ThreadCap();

 private:
  int previous_;
};

/// While it lives and is on, the calling thread does its team's shares itself, one after the other.
/// The shares stay the same, and so do the results.
class Solo {
 public:
  explicit Solo(bool is_on);
  Solo(const Solo&) = delete;
  Solo& operator=(const Solo&) = delete;
  ~Solo();

 private:
  bool previous_;
};

/// Says that the kernel which this thread is preparing cannot run solo. The count tells of it,
/// however deep in the kernel that part lies.
void need_whole_team();
std::uint64_t whole_teams_needed();

/// Makes the calling thread's team treat subnormal floats as zero, as TensorFlow's threads do, and
/// restores it. An optimizer's decaying moments would otherwise slow down a hundredfold.
class FlushDenormals {
 public:
  explicit FlushDenormals(int threads);
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  int threads_;
  std::uint64_t previous_;
};

}  // namespace troupe::cpu

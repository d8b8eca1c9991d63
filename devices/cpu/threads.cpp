#include "devices/cpu/threads.hpp"

#include <omp.h>

#include <exception>
#include <utility>

#include "messages/process_limits.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace troupe::cpu {
namespace {

#ifdef __x86_64__
// MXCSR's flush-to-zero and denormals-are-zero.
constexpr std::uint64_t flush_bits = 0x8040;

std::uint64_t float_mode() {
  return _mm_getcsr();
}

void set_float_mode(std::uint64_t mode) {
  _mm_setcsr(static_cast<unsigned>(mode));
}
#else
constexpr std::uint64_t flush_bits = 0;

std::uint64_t float_mode() {
  return 0;
}

void set_float_mode(std::uint64_t /*mode*/) {}
#endif

thread_local bool is_solo = false;
thread_local std::uint64_t teams_needed = 0;

/// The calling thread's share of FlushDenormals.
struct Flushing {
  bool is_on = false;
  /// The size of its team, if that has been left flushing too.
  int team = 0;
};
thread_local Flushing flushing;

/// OpenMP starts a team for each thread that asks for one, and exits if it cannot.
void require_team(int threads) {
  thread_local int largest = 1;
  if (threads <= largest) return;
  require_threads(threads - largest);
  largest = threads;
}

void set_team_float_mode(int threads, std::uint64_t mode) {
#pragma omp parallel num_threads(threads) default(none) shared(mode)
  set_float_mode(mode);
}

}  // namespace

void parallel_for(int threads, std::int64_t count,
                  FunctionRef<void(std::int64_t, std::int64_t)> body) {
  if (threads == 1 || count <= 1) return body(0, count);
  if (is_solo) {
    for (std::int64_t i = 0; i < threads; ++i) body(count * i / threads, count * (i + 1) / threads);
    return;
  }
  require_team(threads);
  const std::uint64_t mode = float_mode();
  std::exception_ptr failure;
  // Always the whole team: libgomp ends and restarts threads when its size changes.
#pragma omp parallel num_threads(threads) default(none) shared(count, body, failure, mode)
  {
    const std::uint64_t own_mode = float_mode();
    set_float_mode(mode);
    const std::int64_t team = omp_get_num_threads();
    const std::int64_t member = omp_get_thread_num();
    try {
      body(count * member / team, count * (member + 1) / team);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
    set_float_mode(own_mode);
  }
  if (failure) std::rethrow_exception(failure);
}

int max_team_size() {
  return omp_get_thread_limit();
}

ThreadCap::ThreadCap(int threads) : previous_(omp_get_max_threads()) {
  require_team(threads);
  omp_set_num_threads(threads);
  // Unlike `parallel_for`, oneDNN does not pass its caller's mode on to the team.
  if (threads > 1 && flushing.is_on && flushing.team < threads) {
    flushing.team = threads;
    set_team_float_mode(threads, float_mode());
  }
}

ThreadCap::~ThreadCap() {
  omp_set_num_threads(previous_);
}

Solo::Solo(bool is_on) : previous_(std::exchange(is_solo, is_on)) {}

Solo::~Solo() {
  is_solo = previous_;
}

void need_whole_team() {
  if (omp_get_max_threads() > 1) ++teams_needed;
}

std::uint64_t whole_teams_needed() {
  return teams_needed;
}

FlushDenormals::FlushDenormals(int threads) : threads_(threads), previous_(float_mode()) {
  set_float_mode(previous_ | flush_bits);
  if (threads_ > 1) flushing.is_on = true;
}

FlushDenormals::~FlushDenormals() {
  set_float_mode(previous_);
  if (threads_ == 1) return;
  if (const int team = std::exchange(flushing, {}).team; team > 0)
    set_team_float_mode(team, previous_);
}

}  // namespace troupe::cpu

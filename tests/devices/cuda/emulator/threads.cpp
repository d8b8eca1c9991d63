#include "tests/devices/cuda/emulator/threads.hpp"

#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <vector>

namespace troupe::emulator {
namespace {

enum class Wait : std::uint8_t { none, for_warp, for_block, ended };

struct Thread {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(std::size_t{64} << 10);
  Wait wait = Wait::none;
};

/// Only one kernel runs at a time, under the emulator's lock.
class Multiprocessor {
 public:
  static Multiprocessor& get() {
    static Multiprocessor multiprocessor;
    return multiprocessor;
  }

  void run_block(unsigned count, const std::function<void()>& body) {
    body_ = &body;
    const auto block = std::span(threads_).first(count);
    while (!all_wait(block, Wait::ended)) {
      for (unsigned end = count; end > 0; end -= warp_size) run_warp(end - warp_size);
      if (!all_wait(block, Wait::ended) && !all_wait(block, Wait::for_block)) {
        std::fputs("the threads of a block do not reach the same barrier\n", stderr);
        std::abort();
      }
    }
    for (Thread& thread : block) thread.wait = Wait::none;
  }

  void suspend(Wait wait) {
    Thread& thread = threads_[threadIdx.x];
    thread.wait = wait;
    swapcontext(&thread.context, &scheduler_);
  }

 private:
  static constexpr unsigned warp_size = 32;

  Multiprocessor() {
    for (Thread& thread : threads_) start(thread);
  }

  static void start(Thread& thread) {
    getcontext(&thread.context);
    thread.context.uc_stack.ss_sp = thread.stack.data();
    thread.context.uc_stack.ss_size = thread.stack.size();
    makecontext(&thread.context, serve, 0);
  }

  static void serve() {
    while (true) {
      (*get().body_)();
      get().suspend(Wait::ended);
    }
  }

  static bool all_wait(std::span<const Thread> threads, Wait wait) {
    return std::ranges::count(threads, wait, &Thread::wait) == std::ssize(threads);
  }

  void run_warp(unsigned first) {
    const auto warp = std::span(threads_).subspan(first, warp_size);
    do {
      for (threadIdx.x = first; threadIdx.x < first + warp_size; ++threadIdx.x) {
        swapcontext(&scheduler_, &threads_[threadIdx.x].context);
      }
    } while (all_wait(warp, Wait::for_warp));
  }

  std::vector<Thread> threads_{256};
  ucontext_t scheduler_{};
  const std::function<void()>* body_ = nullptr;
};

}  // namespace

void run_blocks(unsigned blocks, unsigned threads, const std::function<void()>& body) {
  for (unsigned block = blocks; block > 0; --block) {
    blockIdx.x = block - 1;
    Multiprocessor::get().run_block(threads, body);
  }
}

}  // namespace troupe::emulator

using troupe::emulator::Multiprocessor;
using troupe::emulator::Wait;

void __syncthreads() {  // NOLINT(readability-identifier-naming)
  Multiprocessor::get().suspend(Wait::for_block);
}

void __syncwarp() {  // NOLINT(readability-identifier-naming)
  Multiprocessor::get().suspend(Wait::for_warp);
}

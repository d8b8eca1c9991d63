#include "devices/ops/support/cancellation.hpp"

#include <utility>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

thread_local const std::atomic<bool>* cancel_flag = nullptr;

}  // namespace

CancelScope::CancelScope(const std::atomic<bool>* cancelled)
    : outer_(std::exchange(cancel_flag, cancelled)) {}

CancelScope::~CancelScope() {
  cancel_flag = outer_;
}

const std::atomic<bool>* CancelScope::flag() {
  return cancel_flag;
}

void check_cancelled() {
  if (cancel_flag != nullptr && cancel_flag->load(std::memory_order_relaxed)) {
    fail(Code::cancelled, "the step has ended");
  }
}

}  // namespace troupe

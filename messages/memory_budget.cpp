#include "messages/memory_budget.hpp"

#include <utility>

#include "messages/fail.hpp"

namespace troupe {
namespace {

const MemoryBudget::Ptr*& current_budget() {
  thread_local const MemoryBudget::Ptr* budget = nullptr;
  return budget;
}

}  // namespace

MemoryBudget::Charge::Charge(Ptr budget, std::size_t bytes)
    : budget_(std::move(budget)), bytes_(bytes) {
  if (!budget_) return;
  std::size_t used = budget_->used_;
  do {
    if (bytes > budget_->limit_ - used) {
      fail(Code::resource_exhausted,
           "{} more bytes exceed the session's memory limit: it holds {} of {}", bytes, used,
           budget_->limit_);
    }
  } while (!budget_->used_.compare_exchange_weak(used, used + bytes));
}

MemoryBudget::Charge::~Charge() {
  if (budget_) budget_->used_ -= bytes_;
}

MemoryBudget::Scope::Scope(const Ptr& budget) : outer_(std::exchange(current_budget(), &budget)) {}

MemoryBudget::Scope::~Scope() {
  current_budget() = outer_;
}

MemoryBudget::Charge MemoryBudget::charge(std::size_t bytes) {
  return current_budget() != nullptr ? Charge(*current_budget(), bytes) : Charge();
}

}  // namespace troupe

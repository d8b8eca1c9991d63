#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace troupe {

/// The host memory that one session's tensors may take. Any thread may use it.
class MemoryBudget {
 public:
  using Ptr = std::shared_ptr<MemoryBudget>;

  /// Bytes that count against a budget for as long as this exists.
  class Charge {
   public:
    Charge() = default;
    /// Throws ResourceExhausted if they do not fit. A null budget has room for anything.
    Charge(Ptr budget, std::size_t bytes);
    Charge(Charge&&) noexcept = default;
    Charge& operator=(Charge&&) = delete;
    ~Charge();

   private:
    Ptr budget_;
    std::size_t bytes_ = 0;
  };

  /// Makes the buffers that this thread allocates count against `budget`, which must outlive it.
  class Scope {
   public:
    explicit Scope(const Ptr& budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Ptr* outer_;
  };

  explicit MemoryBudget(std::size_t limit) : limit_(limit) {}

  /// Against the budget of the thread's innermost Scope, if it has one.
  static Charge charge(std::size_t bytes);

  std::size_t limit() const { return limit_; }
  std::size_t used() const { return used_; }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace troupe

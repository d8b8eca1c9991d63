#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

namespace troupe {

struct StepState;

/// The memory of one run of a kernel, all on its device.
struct KernelCall {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  std::byte* scratch = nullptr;
  /// The most threads that it may use. Always what the kernel was prepared for.
  int threads = 1;
  /// Always set for an application's kernel.
  StepState* step = nullptr;

  template <class T>
  const T* input(int index) const {
    return static_cast<const T*>(inputs[index]);
  }

  template <class T>
  T* output(int index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

/// An op, prepared for fixed attributes and shapes. Several threads may run it at once. It is
/// never prepared or run for outputs that are all empty, unless it has side effects.
class Kernel {
 public:
  /// What the plan needs to know to lay out memory.
  struct Needs {
    std::size_t scratch_bytes = 0;
    /// A constant input that the kernel holds in a form of its own, and so never reads.
    std::optional<int> absorbed_input;
    /// If it is set, the inputs from this one on are constants that it read when it was prepared.
    std::optional<int> first_host_input;
    /// An input that may share its memory with the first output.
    std::optional<int> reusable_input;
    /// Whether it serves for all other sizes that its op's shape rule admits.
    bool fits_any_size = false;
  };

  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  virtual void run(const KernelCall& call) const = 0;
  const Needs& needs() const { return needs_; }

 protected:
  Needs needs_;
};

using KernelPtr = std::unique_ptr<const Kernel>;

/// A kernel that calls `body(const KernelCall&)`.
template <class Body>
KernelPtr make_kernel(Body body, Kernel::Needs needs = {}) {
  class Wrapped final : public Kernel {
   public:
    Wrapped(Body body, Needs needs) : body_(std::move(body)) { needs_ = needs; }
    void run(const KernelCall& call) const override { body_(call); }

   private:
    Body body_;
  };
  return std::make_unique<Wrapped>(std::move(body), needs);
}

}  // namespace troupe

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

namespace troupe {

struct StepState;

/// The arguments of one kernel call. All addresses are in the kernel's device's memory.
struct KernelCall {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  std::byte* scratch = nullptr;
  /// The number of threads that the kernel was prepared for, and may use.
  int threads = 1;
  /// May be null, except for a custom op's kernel.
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

/// An op, prepared for fixed attributes and shapes. Several threads may run one kernel at once. An
/// op whose outputs are all empty gets no kernel, unless it has side effects.
class Kernel {
 public:
  /// What the compiler needs to know to lay out memory.
  struct Needs {
    std::size_t scratch_bytes = 0;
    /// A constant input of which the kernel keeps a packed copy, so that it never reads the
    /// original.
    std::optional<int> prepacked_input;
    /// If set, the inputs from this one on are constants that were read on the host at preparation.
    std::optional<int> first_host_input;
    /// An input that may share its memory with the first output.
    std::optional<int> reusable_input;
    /// Whether the kernel can be reused for any other shapes that its op's shape rule admits.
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

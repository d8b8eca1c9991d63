#pragma once

#include "devices/kernel.hpp"

namespace troupe {

/// Marks a kernel whose threads must all run at once. One thread can do any other's shares in turn.
class TeamKernel final : public Kernel {
 public:
  explicit TeamKernel(KernelPtr inner) : inner_(std::move(inner)) { needs_ = inner_->needs(); }

  void run(const KernelCall& call) const override { inner_->run(call); }

 private:
  KernelPtr inner_;
};

}  // namespace troupe

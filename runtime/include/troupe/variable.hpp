#pragma once

#include "troupe/tensor_handle.hpp"

namespace troupe {

/// A tensor that can be replaced, made by Context::variable. Copies are the same variable. Its ops
/// run on its device, and writers run one at a time, so no update is lost.
class TROUPE_API Variable {
 public:
  /// The variable behind a handle, such as a function's input or output.
  explicit Variable(TensorHandle handle) : handle_(std::move(handle)) {}

  /// For passing the variable itself to a function, instead of its value.
  const TensorHandle& handle() const { return handle_; }

  TensorHandle read(const CallOptions& options = {}) const;
  operator TensorHandle() const { return read(); }

  /// `value` must have the variable's dtype and shape. A literal fills it.
  void assign(const TensorHandle& value, const CallOptions& options = {}) const;
  void assign_add(const TensorHandle& value, const CallOptions& options = {}) const;
  void assign_sub(const TensorHandle& value, const CallOptions& options = {}) const;

 private:
  TensorHandle handle_;
};

}  // namespace troupe
